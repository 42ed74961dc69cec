"""Identify a plan by the rows that a model may learn under it."""

import hashlib

import numpy as np
import pandas as pd

from tarsbench.core.interactions import Ratings
from tarsbench.splits.plan import Plan

DIGEST_LENGTH = 16  # hexadecimal digits
DIGEST_PREFIX = "s"  # or a CSV reader could parse a digest such as 12e3 as a number


def compute_split_digest(plan: Plan) -> str:
    """Compute a digest of the training rows' ids, ratings and times, which does not depend on their order.

    An online plan trains on its test rows too, so its digest covers all rows, and also the number of groups,
    which tells whether tied rows may be learned before each other's predictions.
    """
    events = plan.events if plan.online else plan.events[: plan.score_from]
    columns = {
        "user": pd.Categorical.from_codes(events.user, events.users.ids),
        "item": pd.Categorical.from_codes(events.item, events.items.ids),
    }
    if isinstance(events, Ratings):
        columns["rating"] = events.value
    if events.time is not None:
        columns["time"] = events.time
    row_hashes = pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()
    digest = hashlib.sha256(np.sort(row_hashes).astype("<u8").tobytes())
    if plan.online:
        digest.update(f"online, {len(plan.starts)} groups".encode())
    return DIGEST_PREFIX + digest.hexdigest()[:DIGEST_LENGTH]
