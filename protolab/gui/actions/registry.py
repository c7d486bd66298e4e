"""Actions by ID: their text, their shortcuts, and the handlers that are bound to them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget

type Shortcut = str | QKeySequence.StandardKey
type Handler = Callable[..., object]


@dataclass(frozen=True)
class ActionSpec:
    """`shortcuts` use Qt's portable names, in which Ctrl is Command on macOS."""

    id: str
    text: str
    shortcuts: tuple[Shortcut, ...] = ()
    section: str = ""  # Its heading in the key reference; empty omits it


@dataclass(frozen=True)
class _Binding:
    handler: Handler
    is_active: Callable[[], object]
    priority: int
    owner: QWidget


class ActionRegistry:
    """One for each window. Every action is a `QAction`, which any number of menus can show."""

    def __init__(self, window: QWidget, specs: Iterable[ActionSpec]) -> None:
        self._window = window
        self._actions: dict[str, QAction] = {}
        self._bindings: dict[str, list[_Binding]] = {}
        self._key_reference: dict[str, dict[str, str]] = {}
        for spec in specs:
            self._create_action(spec, window)

    def register(self, spec: ActionSpec, handler: Handler, owner: QWidget) -> QAction:
        """Add a panel's own action, whose shortcuts work only while `owner` is visible."""
        action = self._create_action(spec, owner)
        self.bind(spec.id, handler, owner)
        return action

    def bind(
        self,
        action_id: str,
        handler: Handler,
        owner: QWidget,
        is_active: Callable[[], object] = lambda: True,
        priority: int = 0,
    ) -> None:
        """Handle an action whenever `is_active()` is true, until `owner` is released.

        Of the active handlers, the one of highest `priority` runs, and of those the last bound.
        """
        self._actions[action_id].setEnabled(True)
        self._bindings[action_id].append(_Binding(handler, is_active, priority, owner))

    def take_over(
        self,
        handlers: Mapping[str, Handler],
        owner: QWidget,
        is_active: Callable[[], object] = lambda: True,
    ) -> None:
        """Replace the default handlers while `owner` is visible and `is_active()` is true."""
        for action_id, handler in handlers.items():
            self.bind(action_id, handler, owner, lambda: owner.isVisible() and is_active(), 1)

    def release_view_bindings(self) -> None:
        """Remove every handler but the window's own. Call it before the views are deleted."""
        for action_id, bindings in list(self._bindings.items()):
            bindings[:] = [binding for binding in bindings if binding.owner is self._window]
            self._actions[action_id].setEnabled(bool(bindings))
            if self._actions[action_id].parent() is not self._window:
                del self._actions[action_id], self._bindings[action_id]

    def trigger(self, action_id: str, *args: object) -> None:
        """Call the active handler with `args`. Without one, do nothing."""
        bindings = [each for each in reversed(self._bindings[action_id]) if each.is_active()]
        if bindings:
            max(bindings, key=lambda binding: binding.priority).handler(*args)

    def create_callback(self, action_id: str, *args: object) -> Callable[..., None]:
        """Return a function that triggers the action, for a button or a menu item."""
        if action_id not in self._actions:
            raise KeyError(action_id)
        return partial(self.trigger, action_id, *args)

    def get_action(self, action_id: str) -> QAction:
        return self._actions[action_id]

    def get_shortcut_text(self, action_id: str) -> str:
        """Return the first shortcut as this platform writes it, or an empty string."""
        return _format_sequence(self._actions[action_id].shortcut())

    def document_keys(self, section: str, descriptions: Mapping[str, str]) -> None:
        """Add input that a widget handles itself to the key reference, such as `Shift+drag`."""
        rows = self._key_reference.setdefault(section, {})
        rows.update({format_keys(keys): text for keys, text in descriptions.items()})

    def get_key_reference(self) -> Mapping[str, Mapping[str, str]]:
        """Return descriptions by section and by the keys' native text."""
        return self._key_reference

    def _create_action(self, spec: ActionSpec, parent: QWidget) -> QAction:
        action = self._actions[spec.id] = QAction(spec.text, parent)
        self._bindings[spec.id] = []
        action.setEnabled(False)
        action.setShortcuts([each for key in spec.shortcuts for each in _list_sequences(key)])
        action.triggered.connect(lambda: self.trigger(spec.id))
        parent.addAction(action)
        if spec.section and (keys := self.get_shortcut_text(spec.id)):
            self._key_reference.setdefault(spec.section, {})[keys] = spec.text.removesuffix("…")
        return action


def format_keys(text: str) -> str:
    """Rewrite each `Ctrl+`, `Shift+` and `Alt+` in `text` as this platform writes it."""
    return re.sub(
        r"(?:(?:Ctrl|Shift|Alt)\+)+",
        lambda match: _format_sequence(QKeySequence(f"{match[0]}A")).removesuffix("A"),
        text,
    )


def _format_sequence(sequence: QKeySequence) -> str:
    return sequence.toString(QKeySequence.SequenceFormat.NativeText)


def _list_sequences(key: Shortcut) -> list[QKeySequence]:
    return [QKeySequence(key)] if isinstance(key, str) else QKeySequence.keyBindings(key)
