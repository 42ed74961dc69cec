"""TC-PR and its plain form, the CNN towers. docs/tcpr.md compares them with the paper.

`features` turns attributes and times into numbers, `network` is one tower, `training` fits a pair of them,
and `model` has the two models.
"""
