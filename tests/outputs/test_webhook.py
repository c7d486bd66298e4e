import base64

import pytest

from protolab.common.errors import OutputError
from protolab.outputs.webhook import WebhookOutput
from tests.support.webhook import WebhookReceiver


@pytest.fixture
def receiver():
    with WebhookReceiver() as receiver:
        yield receiver


def test_event_is_one_json_object(receiver, trigger):
    output = WebhookOutput(f"{receiver.url}/hook/tür?key=a%20b")
    assert output.send_event_start(trigger) and not output.send_event_end(trigger)
    (request,) = receiver.requests
    assert request.path == "/hook/t%C3%BCr?key=a%20b"
    assert request.headers["Content-Type"] == "application/json"
    assert request.body == {
        "label": trigger.sound_class.name,
        "confidence": 0.75,
        "time": "2027-04-12T05:00:01.250+00:00",
    }


def test_bearer_token_is_sent(receiver, trigger):
    WebhookOutput(receiver.url, "secret").send_event_start(trigger)
    assert receiver.requests[0].headers["Authorization"] == "Bearer secret"


def test_url_credentials_become_basic_authentication(receiver, trigger):
    WebhookOutput(receiver.url.replace("//", "//user:p%40ss@")).send_event_start(trigger)
    expected = "Basic " + base64.b64encode(b"user:p@ss").decode()
    assert receiver.requests[0].headers["Authorization"] == expected


def test_same_origin_redirect_repeats_the_post(receiver, trigger):
    receiver.responses["/old"] = (301, "/new")
    assert WebhookOutput(f"{receiver.url}/old").send_event_start(trigger)
    assert [request.path for request in receiver.requests] == ["/old", "/new"]


def test_redirect_to_another_server_is_not_followed(receiver, trigger):
    with WebhookReceiver() as other_receiver, pytest.raises(OutputError, match="another server"):
        receiver.responses["/"] = (307, other_receiver.url)
        WebhookOutput(receiver.url).send_event_start(trigger)
    assert other_receiver.requests == []


def test_redirect_to_another_host_name_is_not_followed(receiver, trigger):
    receiver.responses["/"] = (307, receiver.url.replace("127.0.0.1", "localhost") + "/new")
    with pytest.raises(OutputError, match="another server"):
        WebhookOutput(receiver.url).send_event_start(trigger)
    assert len(receiver.requests) == 1


def test_redirect_loop_is_an_error(receiver, trigger):
    receiver.responses["/"] = (307, "/")
    with pytest.raises(OutputError, match="more than 3 times"):
        WebhookOutput(receiver.url).send_event_start(trigger)


def test_proxy_variables_are_ignored(receiver, trigger, monkeypatch):
    with WebhookReceiver() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        WebhookOutput(receiver.url).send_event_start(trigger)
    assert (len(receiver.requests), len(proxy.requests)) == (1, 0)


def test_error_names_the_status_but_no_secret(receiver, trigger):
    receiver.responses["/secret"] = (500, "")
    with pytest.raises(OutputError, match="HTTP status 500") as caught:
        WebhookOutput(receiver.url.replace("//", "//u:secret@") + "/secret").send_event_start(
            trigger
        )
    assert "secret" not in str(caught.value)


def test_unresponsive_receiver_times_out(receiver, trigger):
    receiver.may_respond.clear()
    with pytest.raises(OutputError, match="timed out"):
        WebhookOutput(receiver.url, timeout_seconds=0.05).send_event_start(trigger)


@pytest.mark.parametrize(
    "url",
    ["", "127.0.0.1:80/x", "file:///hook", "http://", "http://127.0.0.1:99999", "http://[::1"],
)
def test_invalid_url_is_refused(url):
    with pytest.raises(OutputError, match="must be http"):
        WebhookOutput(url)
