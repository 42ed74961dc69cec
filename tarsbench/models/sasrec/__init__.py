"""SASRec: a transformer that reads a user's items in order and predicts the next.

`sequences` packs histories into batches, `network` is the transformer, `loss` is the sampled softmax,
`validation` holds events out, `training` runs an epoch, and `model` has the ranker.
"""
