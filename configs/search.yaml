# The NHM paper's grids beside a search of 30 trials. tuning.csv has the validation scores.
datasets: [ml-100k]
protocols: [cl, to, too]
ties: sequential # the paper's rule: rows with equal timestamps follow the file's order
search: {trials: 30}
models:
  - name: pmf
    label: pmf-grid
    grid: &rates
      learning_rate: [1, 0.1, 0.01, 1e-3, 1e-4]
      regularization: [1, 0.1, 0.01, 1e-3, 1e-4]
  - pmf
  - {name: nhm, label: nhm-grid, grid: *rates}
  - nhm
