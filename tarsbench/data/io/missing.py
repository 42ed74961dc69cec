"""Recognise the texts that stand for a missing value: null markers and spreadsheet errors."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

# In lower case. Any of them can also be a real id.
NULL_MARKERS = (
    *("na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "<null>", "(null)", "[null]", "\\n", "\\\\n"),
    *("none", "(none)", "nil", "undefined", "missing", "(blank)", "(empty)", "(not set)"),
    *("unknown", "anonymous", "guest", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "."),
)
SPREADSHEET_ERRORS = (
    *("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#GETTING_DATA", "#SPILL!"),
    *("#CALC!", "#FIELD!", "#BLOCKED!", "#UNKNOWN!", "#CONNECT!", "#BUSY!", "#PYTHON!", "#ERROR!"),
    # A CSV export has them in the language of the spreadsheet.
    *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!", "#N/D", "#N/B", "#WAARDE!"),
    *("#¡DIV/0!", "#¡VALOR!", "#¡REF!", "#¡NUM!", "#¿NOMBRE?", "#VALOR!", "#VALORE!", "#RIF!", "#NOME?"),
    *(f"Err:{code}" for code in range(501, 541)),  # LibreOffice
)
_EMAIL = r"^[^@\s]+@[^@\s]+$"
_CODE = r"^[\w+/={}.:-]{6,}$"  # a hash, a UUID or an ASIN


def find_empty(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Mark the trimmed `texts` that are empty or a spreadsheet error."""
    return pc.is_in(texts, pa.array(["", *SPREADSHEET_ERRORS]))


def find_missing(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Mark the trimmed `texts` that are empty, a spreadsheet error or a null marker."""
    return pc.or_(find_empty(texts), _find_null_markers(texts))


def find_missing_ids(ids: pa.Array, known_ids: Collection[str] | None) -> pa.Array:
    """Mark the ids that are empty, or are null markers among ids that share one form.

    Args:
        ids: The distinct, trimmed ids of a column.
        known_ids: The ids in the dataset's other files, whose form counts too. With None, a null marker is
            always an id.
    """
    is_empty = find_empty(ids)
    is_marker = _find_null_markers(ids)
    if known_ids is None or not pc.any(is_marker).as_py():
        return is_empty
    others = pa.concat_arrays([ids, pa.array(list(known_ids), pa.string())])
    others = others.filter(pc.invert(find_missing(others)))
    return pc.or_(is_empty, is_marker) if _share_one_form(others) else is_empty


def is_missing(text: str) -> bool:
    """Return whether a trimmed text is empty, a spreadsheet error or a null marker."""
    return not text or text in SPREADSHEET_ERRORS or text.lower() in NULL_MARKERS


def describe_missing(role: str, text: str) -> str:
    """Describe a missing value for an error message.

    Example:
        >>> describe_missing("user", "NA")
        "the user is empty (null marker 'NA')"
    """
    kind = "spreadsheet error" if text in SPREADSHEET_ERRORS else "null marker"
    return f"the {role} is empty ({kind} '{text}')" if text else f"the {role} is empty"


def _find_null_markers(texts: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_lower(texts), pa.array(NULL_MARKERS))


def _share_one_form(ids: pa.Array) -> bool:
    """Whether all ids are email addresses, all are codes, or all differ only in their digits."""
    if not len(ids) or pc.all(pc.match_substring_regex(ids, _EMAIL)).as_py():
        return True
    if pc.mean(pc.match_substring_regex(ids, r"\d")).as_py() <= 0.5:
        return False
    forms = pc.replace_substring_regex(ids, r"-?\d+", "0").unique()
    return len(forms) == 1 or pc.all(pc.match_substring_regex(ids, _CODE)).as_py()
