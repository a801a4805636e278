"""Editing a queue or a topic in the form that creates one.

The form is filled from the settings, and only what then differs is sent. So a setting that the form
cannot show exactly, as some made through an SDK are, stays as it is until someone changes it.
"""

from collections.abc import Mapping
from typing import Any

from google.protobuf.field_mask_pb2 import FieldMask

from postroom.kit.settings import Settings, differences, updated


def changes(shown: Settings, typed: Settings) -> dict[str, Any]:
    """The fields of an Update request. Each changed setting is reset first, so none is merged."""
    changed = differences(shown, typed)
    untouched = [field.name for field, _ in typed.ListFields() if field.name not in changed]
    return {
        "settings": updated(typed, type(typed)(), reset=untouched),
        "reset_mask": FieldMask(paths=changed),
    }


def tag_inputs(tags: Mapping[str, str]) -> dict[str, list[str]]:
    keys = sorted(tags)
    return {"tags.key": keys, "tags.value": [tags[key] for key in keys]}
