# Figure 7 of Yang et al. (2019), and the cold start that the paper claims but does not measure.
datasets: [ml-1m]
protocols: [cl, {name: to, label: to-cold, cold: score}]
ties: sequential # rows with equal timestamps follow the file's order, as in the NHM tables
models: [user-cf, time-cf, cnn, tcpr, biases]
