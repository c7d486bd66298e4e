import pytest


@pytest.fixture
def view(demo_driver):
    demo_driver.press_keys("Ctrl+7")
    return demo_driver.episodes


def show_page(user, title):
    user.episodes.page_buttons[title].click()
    user.wait_until_idle()


def test_the_episode_has_the_chosen_shape(demo_driver, view):
    demo_driver.choose_option(view.ways, "2-way")
    demo_driver.choose_option(view.shots, "4-shot")
    scene = view.episode.canvas.target_scene
    assert (len(scene.prototypes), scene.example_count, len(scene.ids)) == (2, 8, 10)
    assert "of 2 queries" in view.episode.summary.text()


def test_next_draws_another_support_set_and_accumulates_accuracy(demo_driver, view):
    first_ids = view.episode.canvas.target_scene.ids.tolist()
    view.episode.next_button.click()
    demo_driver.wait_until_idle()
    assert view.episode.canvas.target_scene.ids.tolist() != first_ids
    assert "over 2 episodes" in view.episode.summary.text()


def test_a_click_on_a_tile_selects_its_clip(demo_driver, view):
    grid = view.episode.grid
    demo_driver.click(grid, list(grid.iter_tiles())[-1].center().toPoint())
    assert demo_driver.workspace.get_selected_annotations() == grid.episode.annotations[-1:]


def test_the_accuracy_plot_has_a_curve_for_each_method(demo_driver, view):
    show_page(demo_driver, "Accuracy")
    curves = {each.name(): each.xData.tolist() for each in view.accuracy.plot.listDataItems()}
    assert curves == {name: [1, 2, 3, 4] for name in ("Prototypical", "Matching", "Relation")}


def test_training_plays_back_and_leaves_the_project_unchanged(demo_driver, view):
    snapshot, analysis = demo_driver.snapshot, demo_driver.workspace.analysis
    show_page(demo_driver, "Training")
    coordinates = view.training.canvas.target_scene.coordinates
    demo_driver.wait_until(lambda: view.training.canvas.target_scene.coordinates is not coordinates)
    assert "loss" in view.training.summary.text()
    assert demo_driver.snapshot is snapshot and demo_driver.workspace.analysis is analysis


def test_deleting_classes_shrinks_the_episode_and_then_empties_the_view(demo_driver, view):
    for name, expected_ways in (("Snare", 2), ("Cymbal", 0)):
        with demo_driver.workspace.edit("Delete class") as transaction:
            transaction.delete_class(demo_driver.snapshot.classes_by_name[name])
        demo_driver.wait_until_idle()
        assert view.view_model.ways == expected_ways
    assert not view.episode.isVisible()
