# The two splits with the lowest published errors that we know of, both from myFM's example notebooks.
datasets:
  - {name: ml-100k, label: u1, test_rows: 20000}
  - {name: ml-1m, label: ml-1m-90}
protocols:
  - {name: cl, train_percent: 90, cold: score} # u1's split is fixed
models:
  - name: drift-gibbs
    params: {factors: 31, burn_in: 30, blocks: 14}
published:
  u1: {cl: {drift-gibbs: {rmse: 0.8808, note: "The published figures are those of myFM's ordered probit."}}}
  ml-1m-90: {cl: {drift-gibbs: {rmse: 0.8140, note: "The published figures are those of myFM's ordered probit."}}}
