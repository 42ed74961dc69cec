"""The table of what each model cost: its time to fit and to predict, and the trials of its search."""

import numpy as np
import pandas as pd

from tarsbench.report.frames import LABELS, times_frame
from tarsbench.report.results import Results
from tarsbench.report.table import Column, Table, TableCell

HEADS = {"fit_seconds": "Fit", "predict_seconds": "Predict", "seconds": "Total", "trials": "Trials"}
SHORTEST = 0.001  # seconds
SIGNIFICANT_DIGITS = 3
MOST_COLUMNS = 2 * len(HEADS)  # in one float, so that it also fits a page of one column


def times_table(results: Results) -> Table:
    times = times_frame(results)
    means = times.groupby(LABELS, sort=False)[list(HEADS)].mean().to_dict("index")
    groups = list(dict.fromkeys((dataset, protocol) for dataset, protocol, _ in means))
    columns = [
        Column(f"{dataset}, {protocol}", head, dataset)
        for dataset, protocol in groups
        for head in HEADS.values()
    ]
    table = Table("Time and trials", columns, MOST_COLUMNS)
    for model in results.models:
        own = [means.get((dataset, protocol, model), {}) for dataset, protocol in groups]
        if any(own):
            table.rows[model] = [TableCell(_text(key, mean.get(key))) for mean in own for key in HEADS]
    table.sentences.append(
        "Seconds for one run, as the mean over seeds, without reading, tuning or compiling."
    )
    table.sentences.append("Fit includes updates and refits. Trials are the candidates that tuning compared.")
    if any(row.timing and row.timing.stream for row in results.rows):
        table.sentences.append("A model that predicts and learns in one loop has only a total.")
    if any(row.seconds is not None and not row.timing for row in results.rows):
        table.sentences.append("The first release recorded only totals.")
    return table


def _text(key: str, mean: float | None) -> str:
    if mean is None or pd.isna(mean):
        return ""
    if key == "trials":
        return f"{round(mean, 1):g}"
    if mean < SHORTEST:
        return f"< {SHORTEST}"
    decimals = np.clip(SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(mean)), 0, SIGNIFICANT_DIGITS)
    return f"{mean:.{int(decimals)}f}"
