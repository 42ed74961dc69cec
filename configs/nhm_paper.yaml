# Tables 2 and 3 of Chen and Lin (2019), with the paper's grids.
datasets: [ml-100k, epinions]
protocols: [cl, to, too]
ties: sequential # the paper's rule: rows with equal timestamps follow the file's order
models:
  - name: pmf
    grid: &rates
      learning_rate: [1, 0.1, 0.01, 1e-3, 1e-4]
      regularization: [1, 0.1, 0.01, 1e-3, 1e-4]
  - name: twcf
    grid: {decay: [1, 0.1, 0.01, 1e-3, 1e-4]}
  - name: ckf
    grid:
      sigma: [0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2.0, 2.1, 2.2, 2.3, 2.4, 2.5]
  - {name: rrn, grid: *rates}
  - {name: nhm, grid: *rates}
published:
  ml-100k:
    cl:
      pmf: {rmse: 0.925, mae: 0.733}
      twcf: {rmse: 0.959, mae: 0.756}
      ckf: {rmse: 1.101, mae: 0.865}
      rrn: {rmse: 0.924, mae: 0.936, note: "The published MAE of rrn in CL on ml-100k exceeds its RMSE, so it is a misprint."}
      nhm: {rmse: 0.923, mae: 0.728}
    to:
      pmf: {rmse: 1.023, mae: 0.816}
      twcf: {rmse: 1.141, mae: 0.891}
      ckf: {rmse: 1.081, mae: 0.833}
      rrn: {rmse: 1.021, mae: 0.829}
      nhm: {rmse: 1.020, mae: 0.808}
    too:
      pmf: {rmse: 1.062, mae: 0.830}
      twcf: {rmse: 1.017, mae: 0.794}
      ckf: {rmse: 1.041, mae: 0.816}
      rrn: {rmse: 1.065, mae: 0.837}
      nhm: {rmse: 0.952, mae: 0.756}
  epinions:
    cl:
      pmf: {rmse: 1.043, mae: 0.808}
      twcf: {rmse: 1.219, mae: 0.958}
      ckf: {rmse: 1.133, mae: 0.911}
      rrn: {rmse: 1.112, mae: 0.862}
      nhm: {rmse: 1.043, mae: 0.803}
    to:
      pmf: {rmse: 1.149, mae: 0.885}
      twcf: {rmse: 1.324, mae: 1.004}
      ckf: {rmse: 1.151, mae: 0.895}
      rrn: {rmse: 1.118, mae: 0.848}
      nhm: {rmse: 1.066, mae: 0.812}
    too:
      pmf: {rmse: 1.206, mae: 0.923}
      twcf: {rmse: 1.495, mae: 1.108}
      ckf: {rmse: 1.276, mae: 0.995}
      rrn: {rmse: 1.199, mae: 0.929}
      nhm: {rmse: 1.065, mae: 0.823}
