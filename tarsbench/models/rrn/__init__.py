"""The recurrent recommender network.

RRN has two sides that are built alike: one for users, and one for items. On a side, the *owner* of a
sequence is a user (or an item), and the *others* are the items (or users) of its ratings. Time is cut into
*steps*, and a *point* is one owner in one step in which it has ratings.

`sequences` packs the points into batches, `network` runs an LSTM over them, `training` fits the two sides
in turn, and `model` predicts.
"""
