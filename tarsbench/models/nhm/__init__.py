"""The neural higher-order hidden Markov model of Chen and Lin (2019).

Equation numbers and symbols are the paper's. docs/nhm.md says where we differ from it. From the bottom up:

    network     the networks phi and psi (eq. 5 and 21)
    training    their gradient, and Adam
    dynamics    theta = {phi, psi, pi}, and one transition
    timeline    Algorithm 1 for one user or item; its training examples (eq. 27, 28) and pi (eq. 26)
    sequence    the general model of section 2
    emission    p, and the distribution of a rating (eq. 20 and 25)
    table       the timelines of all users, or all items
    batch       Algorithm 2: BatchLearning
    online      Algorithm 2: OnlineUpdating and Prediction
    model       the recommender of section 3

An owner is a user or an item, and its partners are those on the other side of its ratings. In shapes, L is
the order, N the number of levels, J and K the numbers of user and item types, and `types` that of the side
at hand. Levels and time points count from 0.
"""
