"""A Hugging Face model in a card: a folder beside it, or a name on the Hub."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from harness.core.settings import Written, find, origin_of
from harness.models.runtime import Runtime
from harness.models.weights import HUB_NAME, Weights, find_weights


@dataclass(frozen=True)
class ModelName:
    written: str
    folder: Path | None = None

    def weights(self, runtime: Runtime) -> Weights:
        name, _, revision = self.written.partition("@")
        return find_weights(self.folder or name, revision or None, runtime.cache, runtime.offline)


def find_model(written: Any, info: ValidationInfo, skip: int = 0) -> ModelName:
    """`skip` is the length of a prefix, such as "hf/", that is not part of the name."""
    if isinstance(written, ModelName):
        return written
    if not isinstance(written, str):
        raise ValueError("give a Hub name such as google-bert/bert-base-uncased, or a folder.")
    name = written[skip:]
    folders = [path for path in find(Written(name, origin_of(written)), info) if path.is_dir()] if name else []
    if len(folders) != 1 and not HUB_NAME.fullmatch(name.partition("@")[0]):
        raise ValueError(
            f"'{name}' is neither a folder beside the card nor a Hub name (OWNER/NAME, or OWNER/NAME@COMMIT)."
        )
    return ModelName(str(written), folders[0] if len(folders) == 1 else None)


as_written = PlainSerializer(lambda value: value.written, return_type=str)
HubModel = Annotated[ModelName, PlainValidator(find_model, json_schema_input_type=str), as_written]
