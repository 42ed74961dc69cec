"""Seeded synthetic ratings with drifting tastes, bursts, a long tail of items, and attributes.

The expected results depend on every number here, and on the order of the random draws.
"""

from typing import NamedTuple

import numpy as np

from tarsbench.core.interactions import Entities, Queries
from tarsbench.core.units import SECOND, SECONDS_PER_DAY
from tarsbench.data.io.raw import Origin, RawRatings

DEFAULT_SIZE = 10_000
LOWEST_RATING = 1
HIGHEST_RATING = 5

# Who rates what. The extra users and items leave a small demo enough pairs to choose from.
RATINGS_PER_USER = 80
RATINGS_PER_ITEM = 40
EXTRA_USERS = 20
EXTRA_ITEMS = 60
ACTIVITY_SPREAD = 0.7  # of the logarithm of a user's share of the ratings
POPULARITY_EXPONENT = 0.9  # of Zipf's law, for the long tail
POPULARITY_OFFSET = 20.0  # added to an item's rank, so that no item takes most ratings

# When they rate.
START_SECONDS = 1_577_836_800  # 1 January 2020
SPAN_SECONDS = 2 * 365 * SECONDS_PER_DAY
LATEST_JOINING = 0.8  # as a share of the span, so that new users keep arriving
RATINGS_PER_SESSION = 8
TICKS_PER_SESSION = 30  # few enough for some ratings to share a time
TICK_SECONDS = 20

# A rating is the mean plus these effects. Each spread is a standard deviation in stars.
MEAN_RATING = 3.5
USER_BIAS_SPREAD = 0.35
ITEM_BIAS_SPREAD = 0.45
TITLE_SPREAD = 0.2  # by a title's adjective, so that titles are worth reading
JOB_TASTE_SPREAD = 0.3  # for a genre, by job, so that users' attributes are too
OWN_TASTE_SPREAD = 0.4
DRIFT_SPREAD = 0.6  # of a taste, over the whole span
MOOD_SPREAD = 0.3  # of a session
NOISE_SPREAD = 0.55
GENRE_WEIGHTS = (1.0, 0.5)  # of an item's first and second genre

GENRES = np.array(["Action", "Comedy", "Drama", "Horror", "Romance", "Sci-Fi"], object)
ADJECTIVES = np.array(["Silent", "Last", "Golden", "Broken", "Distant", "Hidden", "Wild", "Paper"], object)
NOUNS = np.array(["River", "Summer", "Machine", "Garden", "Voyage", "Letter", "Harbour", "Orbit"], object)
RELEASE_YEARS = (1970, 2020)
JOBS = np.array(["artist", "engineer", "farmer", "nurse", "student", "teacher"], object)
GENDERS = np.array(["F", "M"], object)
AGES = [18, 25, 35, 50]


class _Events(NamedTuple):
    """Who rates what and when. Each array has the shape (ratings,)."""

    user: np.ndarray
    item: np.ndarray
    seconds: np.ndarray
    progress: np.ndarray  # when the session began, as a share of the span
    session: np.ndarray
    n_sessions: int


class _Profiles(NamedTuple):
    """The attributes that affect ratings, as positions in the lists above."""

    genres: np.ndarray  # (2, items)
    job: np.ndarray  # (users,)
    adjective: np.ndarray  # (items,)


def make_demo(size: int = DEFAULT_SIZE, seed: int = 0) -> RawRatings:
    """Exactly `size` ratings from 1 to 5, with no pair rated twice."""
    rng = np.random.default_rng(seed)
    n_users = size // RATINGS_PER_USER + EXTRA_USERS
    n_items = size // RATINGS_PER_ITEM + EXTRA_ITEMS
    events = _draw_events(rng, size, n_users, n_items)
    profiles = _Profiles(
        genres=rng.integers(len(GENRES), size=(len(GENRE_WEIGHTS), n_items)),
        job=rng.integers(len(JOBS), size=n_users),
        adjective=rng.integers(len(ADJECTIVES), size=n_items),
    )
    value = _draw_ratings(rng, events, profiles)
    items = _draw_items(rng, profiles)
    users = _draw_users(rng, profiles)
    queries = Queries(events.user, events.item, events.seconds * SECOND, users, items)
    return RawRatings(queries, value, {}, Origin("demo"))


def _draw_pairs(
    rng: np.random.Generator, size: int, n_users: int, n_items: int
) -> tuple[np.ndarray, np.ndarray]:
    """The users and items of `size` distinct pairs, in random order."""
    activity = rng.lognormal(0, ACTIVITY_SPREAD, n_users)
    popularity = 1 / (np.arange(n_items) + POPULARITY_OFFSET) ** POPULARITY_EXPONENT
    pairs = np.empty(0, np.int64)
    while len(pairs) < size:
        missing = size - len(pairs)
        count = missing + missing // 8 + 10  # a few more, since some will be repeats
        user = np.repeat(np.arange(n_users), rng.multinomial(count, activity / activity.sum()))
        item = np.repeat(np.arange(n_items), rng.multinomial(count, popularity / popularity.sum()))
        pairs = np.sort(np.r_[pairs, user * n_items + rng.permutation(item)])
        is_first = np.r_[True, pairs[1:] != pairs[:-1]]
        pairs = pairs[is_first]
    return np.divmod(rng.permutation(pairs)[:size], n_items)


def _draw_events(rng: np.random.Generator, size: int, n_users: int, n_items: int) -> _Events:
    """A user's ratings fall into sessions, most of them soon after the user joins."""
    user, item = _draw_pairs(rng, size, n_users, n_items)
    session_counts = np.bincount(user, minlength=n_users) // RATINGS_PER_SESSION + 1  # (users,)
    first_sessions = np.cumsum(session_counts) - session_counts
    session = first_sessions[user] + rng.integers(session_counts[user])

    joined = np.repeat(rng.uniform(0, LATEST_JOINING, n_users), session_counts)  # (sessions,)
    began = joined + (1 - joined) * rng.random(len(joined)) ** 2
    progress = began[session]
    into_session = rng.integers(0, TICKS_PER_SESSION, size) * TICK_SECONDS
    seconds = START_SECONDS + (progress * SPAN_SECONDS).astype(np.int64) + into_session
    return _Events(user, item, seconds, progress, session, len(joined))


def _draw_ratings(rng: np.random.Generator, events: _Events, profiles: _Profiles) -> np.ndarray:
    n_users = len(profiles.job)
    n_items = len(profiles.adjective)
    job_taste = rng.normal(0, JOB_TASTE_SPREAD, (len(JOBS), len(GENRES)))
    taste = job_taste[profiles.job] + rng.normal(0, OWN_TASTE_SPREAD, (n_users, len(GENRES)))
    drift = rng.normal(0, DRIFT_SPREAD, (n_users, len(GENRES)))
    item_bias = rng.normal(0, ITEM_BIAS_SPREAD, n_items)
    item_bias += rng.normal(0, TITLE_SPREAD, len(ADJECTIVES))[profiles.adjective]
    user_bias = rng.normal(0, USER_BIAS_SPREAD, n_users)
    mood = rng.normal(0, MOOD_SPREAD, events.n_sessions)

    score = MEAN_RATING + user_bias[events.user] + item_bias[events.item] + mood[events.session]
    since_middle = events.progress - 0.5
    for weight, item_genre in zip(GENRE_WEIGHTS, profiles.genres, strict=True):
        genre = item_genre[events.item]
        score += weight * (taste[events.user, genre] + since_middle * drift[events.user, genre])
    score += rng.normal(0, NOISE_SPREAD, len(score))
    return np.rint(score).clip(LOWEST_RATING, HIGHEST_RATING)


def _draw_items(rng: np.random.Generator, profiles: _Profiles) -> Entities:
    n_items = len(profiles.adjective)
    year = _as_text(rng.integers(*RELEASE_YEARS, n_items))
    noun = rng.choice(NOUNS, n_items)
    title = "The " + ADJECTIVES[profiles.adjective] + " " + noun + " (" + year + ")"
    first, second = GENRES[profiles.genres]
    genres = np.where(first == second, first, first + "|" + second)
    return Entities(_as_text(np.arange(n_items) + 1), {"title": title, "genres": genres})


def _draw_users(rng: np.random.Generator, profiles: _Profiles) -> Entities:
    n_users = len(profiles.job)
    gender = rng.choice(GENDERS, n_users)
    age = _as_text(rng.choice(AGES, n_users))
    attributes = {"gender": gender, "age": age, "occupation": JOBS[profiles.job]}
    return Entities(_as_text(np.arange(n_users) + 1), attributes)


def _as_text(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(str).astype(object)
