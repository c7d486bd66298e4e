from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtGui import QImage

from tests.support import sounds


def wait_for_animation(user):
    canvas = user.map.canvas
    user.wait_until(
        lambda: np.array_equal(
            canvas.scene_item.map_scene.coordinates, canvas.target_scene.coordinates
        )
    )
    return canvas


def click_position(user, position):
    canvas = user.map.canvas
    point = canvas.mapFromScene(canvas.view_box.mapViewToScene(QPointF(*position.tolist())))
    user.click(canvas.viewport(), point)


def test_a_click_selects_the_nearest_clip(demo_driver):
    scene = wait_for_animation(demo_driver).target_scene
    click_position(demo_driver, scene.coordinates[-2])
    assert demo_driver.workspace.selection.annotation_ids == (scene.ids[-2],)


def test_a_lasso_around_everything_selects_the_queries(demo_driver):
    canvas = wait_for_animation(demo_driver)
    area, canvas.is_lasso_mode = canvas.viewport().rect().adjusted(5, 5, -5, -5), True
    corners = [area.topRight(), area.bottomRight(), area.bottomLeft(), area.topLeft()]
    demo_driver.drag(canvas.viewport(), [area.topLeft(), area.topLeft() + QPoint(20, 0), *corners])
    assert demo_driver.workspace.get_selected_annotations() == demo_driver.snapshot.queries


def test_the_map_exports_as_png_and_svg(demo_driver, tmp_path):
    assert QImage(demo_driver.save_as("export.map", tmp_path / "a.png")).width() > 500
    svg = ElementTree.parse(demo_driver.save_as("export.map", tmp_path / "a.svg"))
    assert "Kick drum" in "".join(svg.getroot().itertext())


def test_a_click_on_a_prototype_selects_its_examples(demo_driver):
    canvas = wait_for_animation(demo_driver)
    x, y = canvas.target_scene.prototypes[0].tolist()
    canvas.view_box.setRange(xRange=(x - 0.01, x + 0.01), yRange=(y - 0.01, y + 0.01))
    click_position(demo_driver, canvas.target_scene.prototypes[0])
    assert demo_driver.workspace.get_selected_annotations() == next(
        iter(demo_driver.snapshot.examples.values())
    )
    assert "mean" in demo_driver.selection.reason.text() and len(canvas.overlay.links) == 1


@pytest.mark.parametrize(
    ("method", "prefix", "is_to_prototype", "region_count"),
    [
        ("prototypical", "Distance to", True, 3),
        ("matching", "Attention on", False, 0),
        ("relation", "Relation score for", True, 0),
    ],
)
def test_the_map_and_the_reason_follow_the_method(
    demo_driver, method, prefix, is_to_prototype, region_count
):
    demo_driver.workspace.update_settings("Method", method=method)
    demo_driver.select_clip("bd_klub")
    links = [link for link, _ in demo_driver.map.canvas.overlay.links]
    assert {link.is_to_prototype for link in links} == {is_to_prototype}
    assert len(demo_driver.map.canvas.target_scene.regions) == region_count
    assert demo_driver.selection.reason.text().startswith(f"{prefix} “Kick drum”")


def test_focus_gives_exact_regions_among_many_classes(demo_driver, class_directory):
    demo_driver.drop_paths(demo_driver.classes, class_directory)
    assert not demo_driver.map.canvas.target_scene.regions
    for name in ("Snare", "clap", "thump"):
        demo_driver.trigger_menu_item(demo_driver.map.focus_button.menu(), name)
    assert list(demo_driver.map.canvas.target_scene.regions) == [2, 3, 4]


def test_a_number_key_teaches_a_suggested_class(project_driver, tmp_path, rng):
    directory = sounds.write_class_directories(
        tmp_path / "in", rng, 12, buzz=sounds.make_buzz, rain=sounds.make_rain
    )
    project_driver.drop_paths(project_driver.queries, directory)
    project_driver.choose_option(project_driver.map.layout_choice, "Neighbours")
    project_driver.wait_until(lambda: project_driver.map.view_model.clusters)
    project_driver.trigger_menu_item(project_driver.map.suggest_button.menu(), "12 clips")
    project_driver.press_keys("1")
    assert project_driver.example_counts["clap"] == 17


@pytest.mark.parametrize("count", [0, 1, 2, 50])
def test_few_or_identical_clips_have_finite_coordinates(driver, rng, count):
    driver.window.projects.create_project()
    driver.wait_until_idle()
    with driver.workspace.edit("Add") as transaction:
        stored = driver.workspace.media.store_sound(
            sounds.make_sound(sounds.make_clap(rng)), "take"
        )
        for index in range(count):
            class_id = list(transaction.classes)[index % 2]
            recording = transaction.add_recording(stored)
            transaction.add_annotation(recording, 0, 0.2, class_id=class_id, is_example=True)
    driver.wait_until_idle()
    coordinates = driver.map.canvas.target_scene.coordinates
    assert len(coordinates) == count and np.isfinite(coordinates).all()
    for key in ("Ctrl+1", "Ctrl+2", "Ctrl+7"):
        driver.press_keys(key)
        assert not driver.window.grab().isNull()
