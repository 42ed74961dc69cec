# A tour on synthetic ratings, which needs no download.
datasets: [demo]
protocols: [cl, to, {name: too, refits: 19}]
models:
  - biases
  - {name: pmf, params: {biases: true}, grid: {regularization: [0.03, 0.1, 0.3]}}
  - twcf
  - nhm
  - drift-filter
  - drift-gibbs
