# How good the lists of rating models are, beside their RMSE. An item is relevant if it was rated 4 or 5.
datasets: [ml-100k]
protocols: [cl]
metrics: [ndcg@10, rmse]
liked: 4
models:
  - popular
  - ease
  - mean
  - {name: mean, label: mean by interest, by: interest}
  - biases
  - {name: biases, label: biases by interest, by: interest}
  - pmf
  - {name: pmf, label: pmf by interest, by: interest}
  - twcf
  - {name: twcf, label: twcf by interest, by: interest}
  - ckf
  - {name: ckf, label: ckf by interest, by: interest}
  - rrn
  - {name: rrn, label: rrn by interest, by: interest}
  - nhm
  - {name: nhm, label: nhm by interest, by: interest}
  - user-cf
  - {name: user-cf, label: user-cf by interest, by: interest}
  - time-cf
  - {name: time-cf, label: time-cf by interest, by: interest}
  - cnn
  - {name: cnn, label: cnn by interest, by: interest}
  - tcpr
  - {name: tcpr, label: tcpr by interest, by: interest}
  - drift-filter
  - {name: drift-filter, label: drift-filter by interest, by: interest}
  - drift-gibbs
  - {name: drift-gibbs, label: drift-gibbs by interest, by: interest}
