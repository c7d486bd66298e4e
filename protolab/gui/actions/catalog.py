"""The actions that every window has. A comment gives the arguments of those that take any."""

from PySide6.QtGui import QKeySequence

from protolab.gui.actions.registry import ActionSpec

_Key = QKeySequence.StandardKey
SELECTION, PROJECT, VIEWS, LISTENING = "The selection", "The project", "Views", "Listening"

ACTIONS = (
    ActionSpec("selection.play", "Play", ("Space",), SELECTION),
    ActionSpec("selection.label", "Label"),  # A SoundClass, or None for "none of these"
    ActionSpec("selection.label_as_new_class", "A new class"),
    ActionSpec("selection.accept", "Accept label", ("Return", "Enter"), SELECTION),
    ActionSpec("selection.use_as_example", "Use as an example", ("E",), SELECTION),
    ActionSpec("selection.explain", "Why this label?", ("W",), SELECTION),
    ActionSpec("selection.trim", "Trim or split…", ("T",), SELECTION),
    ActionSpec("selection.find_similar", "Find similar", ("F",), SELECTION),
    ActionSpec("selection.delete", "Delete", ("Del", "Backspace"), SELECTION),
    ActionSpec("selection.clear", "Clear the selection, or stop recording", ("Esc",), SELECTION),
    *(ActionSpec(f"number.{number}", f"Class {number}", (str(number),)) for number in range(10)),
    ActionSpec("edit.undo", "Undo", (_Key.Undo,), PROJECT),
    ActionSpec("edit.redo", "Redo", (_Key.Redo,), PROJECT),
    ActionSpec("class.add", "Add class", ("Ctrl+K",), PROJECT),
    ActionSpec("class.describe", "Describe this class…"),  # A SoundClass; optionally an image path
    ActionSpec("project.new", "New project", (_Key.New,), PROJECT),
    ActionSpec("project.open", "Open…", (_Key.Open,), PROJECT),
    ActionSpec("project.open_archive", "Open an exported project…"),
    ActionSpec("project.open_demo", "Open the demo"),
    ActionSpec("project.rename", "Rename project…"),
    ActionSpec("project.move", "Move project…"),
    ActionSpec("project.copy", "Copy project…"),
    ActionSpec("project.close", "Close project", ("Ctrl+W",), PROJECT),
    ActionSpec("application.quit", "Quit", ("Ctrl+Q",)),
    ActionSpec("import.examples", "Add sound files…"),  # A SoundClass
    ActionSpec("import.classes", "Add classes from a folder…"),
    ActionSpec("import.queries", "Add clips to label…", ("Ctrl+I",), PROJECT),
    ActionSpec("import.query_directory", "Add a folder to label…"),
    ActionSpec("import.recordings", "Add recordings…"),
    ActionSpec("import.recording_directory", "Add a folder of recordings…"),
    ActionSpec("import.labels", "Import labels…"),  # Optionally a list of paths
    ActionSpec("import.relink", "Relink recordings…"),
    ActionSpec("import.accept_changed", "Accept changed recordings…"),
    ActionSpec("export.labels", "Labels…", ("Ctrl+E",)),
    ActionSpec("export.table", "The table as CSV…"),
    ActionSpec("export.clips", "Clips, a folder for each class…"),
    ActionSpec("export.map", "The map as a picture…"),
    ActionSpec("export.midi", "The events heard as MIDI…"),
    ActionSpec("export.onnx", "The classifier as ONNX…"),
    ActionSpec("export.project", "The whole project as one file…"),
    ActionSpec("export.project_without_recordings", "The project without recordings…"),
    ActionSpec("view.map", "Map", ("Ctrl+1",), VIEWS),
    ActionSpec("view.prototypes", "Prototypes", ("Ctrl+2",), VIEWS),
    ActionSpec("view.recordings", "Recordings", ("Ctrl+3",), VIEWS),
    ActionSpec("view.queries", "Clips to label", ("Ctrl+4",), VIEWS),
    ActionSpec("view.review", "Review", ("Ctrl+5",), VIEWS),
    ActionSpec("view.report", "Report", ("Ctrl+6",), VIEWS),
    ActionSpec("view.episodes", "Episodes", ("Ctrl+7",), VIEWS),
    ActionSpec("view.toggle_class_list", "Show or hide the classes", ("Ctrl+B",), VIEWS),
    ActionSpec("view.toggle_listen_panel", "Show or hide the Listen panel"),
    ActionSpec("model.choose", "Models…"),
    ActionSpec("model.adapt", "Adapt to my sounds…"),
    ActionSpec("model.attributes", "Attributes…"),
    ActionSpec("model.reset_overrides", "Use the project's saved settings"),
    ActionSpec("listen.toggle", "Start or stop listening", ("Ctrl+L",), LISTENING),
    ActionSpec("listen.triggers", "Triggers…", ("Ctrl+T",), LISTENING),
    ActionSpec("listen.room_test", "Test in my room…"),
    ActionSpec("listen.large_display", "Large display", ("Ctrl+D",), LISTENING),
    ActionSpec("help.guide", "Guide", ("F1",), VIEWS),
    ActionSpec("help.keys", "Keyboard shortcuts", ("Ctrl+/",)),
    ActionSpec("help.about", "About ProtoLab"),
)
