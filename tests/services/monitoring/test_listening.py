from protolab import Project
from protolab.common.jobs import run_job
from protolab.services.monitoring import listening
from protolab.services.monitoring.output_settings import OutputOverrides
from tests.support.detection import make_labelled_sequence


def test_an_edit_by_another_program_applies_while_listening(
    project, audio_server, rng, monkeypatch
):
    monkeypatch.setattr(listening, "_REFRESH_INTERVAL_SECONDS", 0.2)
    audio_server.play(make_labelled_sequence(rng, ["whistle"] * 60, gap_seconds=0.5)[0])
    labels = []
    for event in project.listen(30):
        labels.append(event.label)
        if len(labels) == 1:
            with Project.open(project.path) as other:
                document = other.session.document
                with document.hold_write_lock(), document.edit("Rename") as transaction:
                    transaction.rename_class(document.snapshot.classes[event.class_id], "bird")
        elif event.label == "bird":
            break
    assert (labels[0], labels[-1]) == ("whistle", "bird")


def test_a_slowed_project_asks_for_a_higher_sample_rate(project):
    project.configure(speed=0.25)
    model = run_job(listening.prepare_listening(project.session, OutputOverrides()))
    assert model.min_sample_rate == 128_000
