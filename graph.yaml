# spi writes this: the benchmarks that have data, and each detector with its section of params.yaml.
added: []
detectors: {lstm: lstm, maxent: maxent, evidence: evidence}
fitted_in_one_stage: {maxent: maxent, evidence: evidence}
