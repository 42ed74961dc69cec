"""Neighbourhood models.

A *target* is the one whose neighbours are sought, and a *rater* is on the other side of its ratings. In an
item-based model, targets are items and raters are users. A user-based model swaps them.
"""
