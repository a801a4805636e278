"""Editing a queue or a topic in the form that creates one.

The form is filled from the settings, and only what then differs is sent. So a setting that the form
cannot show exactly, as some made through an SDK are, stays as it is until someone changes it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from google.protobuf.field_mask_pb2 import FieldMask

from console_service.web.forms import Form
from postroom.kit import tags
from postroom.kit.settings import Settings, differences, updated


class TagChanges(NamedTuple):
    removed: set[str]
    written: dict[str, str]


def changes(shown: Settings, typed: Settings) -> dict[str, Any]:
    """The fields of an Update request. Each changed setting is reset first, so none is merged."""
    changed = differences(shown, typed)
    untouched = [field.name for field, _ in typed.ListFields() if field.name not in changed]
    return {
        "settings": updated(typed, type(typed)(), reset=untouched),
        "reset_mask": FieldMask(paths=changed),
    }


def tag_changes(shown: Form, typed: Form) -> TagChanges:
    before, after = shown.tags(), typed.tags()
    # Saving takes several calls, so a bad tag has to be refused before the first of them.
    tags.with_tags(tags.NONE, after)
    return TagChanges(before.keys() - after.keys(), dict(after.items() - before.items()))


def tag_inputs(stored: Mapping[str, str]) -> dict[str, list[str]]:
    keys = sorted(stored)
    return {"tags.key": keys, "tags.value": [stored[key] for key in keys]}
