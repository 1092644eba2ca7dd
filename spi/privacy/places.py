"""The one list of the places that hold chat text. Whatever comes to keep some must be added here."""

from spi.privacy.examples import Examples
from spi.privacy.originals import Originals
from spi.privacy.place import Place
from spi.privacy.results import ResultFolders
from spi.privacy.stored import StoredMessages
from spi.privacy.training import TrainingData
from spi.workspace import Workspace


def places(workspace: Workspace) -> list[Place]:
    """Answers, reviewed chats and the current results are made from the store, so it comes before them."""
    return [
        Originals(workspace),
        StoredMessages(workspace),
        Examples(workspace),
        TrainingData(workspace),
        ResultFolders(workspace),
    ]
