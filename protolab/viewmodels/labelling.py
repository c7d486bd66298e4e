"""Labelling, confirming and deleting the selected annotations or span."""

from collections.abc import Callable, Sequence

from protolab.common.errors import ProjectError
from protolab.domain.records import Annotation, SoundClass
from protolab.domain.transaction import Transaction
from protolab.services.annotation import labelling
from protolab.viewmodels.workspace import Workspace


def label_selection(
    workspace: Workspace,
    sound_class: SoundClass | None,
    is_example: bool | None = None,
    as_new_class: bool = False,
) -> None:
    """Without `sound_class`, use the background class or, with `as_new_class`, a new class.

    With `is_example=None`, clips keep their roles, unless the class has no examples yet.
    """

    def resolve_class(transaction: Transaction) -> SoundClass:
        nonlocal sound_class, is_example
        if sound_class is None and as_new_class:
            sound_class = transaction.add_class()
        elif sound_class is None:
            sound_class = transaction.get_or_add_background_class()
        elif sound_class.id not in transaction.classes:
            raise ProjectError("That class has been deleted.")
        has_examples = bool(transaction.snapshot.examples.get(sound_class.id))
        if is_example is None and not (has_examples or sound_class.background):
            is_example = True
        return sound_class

    def label_batch(transaction: Transaction, annotations: list[Annotation]) -> None:
        target = resolve_class(transaction)
        labelling.label_annotations(transaction, annotations, target, is_example)

    if (span := workspace.selection.span) is None:
        _edit_selection(workspace, "Label", label_batch)
        return
    with workspace.edit("Label") as transaction:
        annotation = labelling.annotate_span(transaction, span, resolve_class(transaction))
    workspace.select([annotation.id])


def accept_selection(workspace: Workspace, as_examples: bool = False) -> None:
    """Confirm the labels that the selected annotations are shown with."""
    analysis = workspace.analysis

    def predict_clip(annotation_id: int) -> tuple[int, bool] | None:
        prediction = analysis.get_prediction(annotation_id) if analysis else None
        return (prediction.best_class.id, prediction.is_known) if prediction else None

    def confirm_batch(transaction: Transaction, annotations: list[Annotation]) -> None:
        labelling.confirm_annotations(transaction, annotations, predict_clip, as_examples)

    _edit_selection(workspace, "Use as example" if as_examples else "Accept", confirm_batch)


def delete_selection(workspace: Workspace) -> None:
    _edit_selection(workspace, "Delete", Transaction.delete_annotations)
    workspace.select()


def _edit_selection(
    workspace: Workspace, title: str, apply: Callable[[Transaction, list[Annotation]], object]
) -> None:
    def edit_batch(transaction: Transaction, annotation_ids: Sequence[int]) -> None:
        annotations = transaction.snapshot.annotations
        apply(transaction, [annotations[key] for key in annotation_ids if key in annotations])

    workspace.edit_in_batches(title, workspace.selection.annotation_ids, edit_batch)
