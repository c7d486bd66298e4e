"""A workspace without Qt, whose dispatched callbacks run when the test says."""

import time

from protolab.storage.document import Document
from protolab.viewmodels.workspace import Workspace


class WorkspaceHarness:
    def __init__(self, directory, **options):
        self.callbacks, self.messages = [], []
        document = Document(directory)
        document.try_to_lock()
        self.workspace = Workspace(document, self.callbacks.append, "cpu", **options)
        self.workspace.message_posted.connect(self.messages.append)
        self.workspace.schedule_analysis()
        self.wait_until_idle()

    def close(self):
        self.workspace.close()

    def wait_for_workers(self):
        """Their results are then queued behind the waiting callbacks, as on a busy machine."""
        workspace, deadline = self.workspace, time.monotonic() + 120
        workers = (workspace.model_worker, workspace.io_worker, workspace.view_worker)
        while any(worker._queue for worker in workers):
            assert time.monotonic() < deadline, "the workers timed out"
            time.sleep(0.001)

    def run_callbacks(self, count=1):
        for _ in range(min(count, len(self.callbacks))):
            self.callbacks.pop(0)()

    def wait_until_idle(self):
        while self.wait_for_workers() or self.callbacks:
            self.run_callbacks()

    def get_class(self, name):
        return self.workspace.snapshot.classes_by_name[name]
