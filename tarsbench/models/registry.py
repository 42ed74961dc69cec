"""The built-in models by name. A model's module is imported only when it is used."""

from importlib import import_module

from tarsbench.core.errors import ConfigError, unknown
from tarsbench.core.model import Learner

MODELS = {
    "mean": ("mean:Mean", "The mean rating"),
    "biases": ("biases:Biases", "Mean, user bias and item bias"),
    "pmf": ("pmf:PMF", "Probabilistic matrix factorisation"),
    "twcf": ("neighbours.models:TWCF", "Time-weighted item neighbours"),
    "ckf": ("ckf:CKF", "Collaborative Kalman filter"),
    "rrn": ("rrn.model:RRN", "Recurrent recommender network"),
    "nhm": ("nhm.model:NHM", "Neural higher-order hidden Markov model"),
    "user-cf": ("neighbours.models:UserCF", "User neighbours"),
    "time-cf": ("neighbours.models:TimeCF", "Time-weighted user neighbours"),
    "cnn": ("towers.model:CNN", "User and item towers over attributes"),
    "tcpr": ("towers.model:TCPR", "The same towers with a time context"),
    "drift": ("drift.model:Drift", "Drift, sampled again as the ratings grow and filtered in between"),
    "drift-filter": ("drift.filter:DriftFilter", "Drift, learned online by Kalman filters"),
    "drift-gibbs": ("drift.gibbs:DriftGibbs", "Drift, learned in batch by Gibbs sampling"),
    "popular": ("counts:Popular", "Ranks by the number of events"),
    "trending": ("counts:Trending", "Ranks by the number of recent events"),
    "repeat": ("counts:Repeat", "Ranks the user's own items first, then the trending ones"),
    "item-knn": ("item_knn:ItemKNN", "Ranks by cosine neighbours of the user's items"),
    "rp3beta": ("rp3beta:RP3beta", "Ranks by a random walk from the user's items"),
    "ease": ("ease:EASE", "Ranks by a ridge regression of each item on the others"),
    "ials": ("ials:IALS", "Ranks by matrix factorisation of who met what"),
    "sasrec": ("sasrec.model:SASRec", "Ranks by self-attention over the user's latest items"),
    "trail": ("trail.model:Trail", "Ranks the next item from many signals, learned online"),
}


def builtin(name: str) -> type[Learner]:
    if name not in MODELS:
        raise ConfigError(unknown("model", name, MODELS))
    module, _, attribute = MODELS[name][0].partition(":")
    return getattr(import_module(f"tarsbench.models.{module}"), attribute)
