# The words of the forecasting paper's report. Each entry is a Jinja template.

introduction:
  - Ullah, Razak, Yogarayan and Sayeed, "Modified Neural Network Used for Host Utilization
    Predication in Cloud Computing Environment", Computers, Materials & Continua 82(3), 2025
    (DOI 10.32604/cmc.2025.059355). A vector autoregression forecasts the linear part of CPU and
    memory load, and a CNN-LSTM with the SPOCU activation forecasts what it leaves.
  - The text available to us has lost its equations, tables and figures, so the method is
    reconstructed from its prose and its findings are tested as rankings, not digits. Each model is
    fitted once on the first 80 % of every series, then forecasts from origin after origin in the
    rest. A step is five minutes. Bitbrains stands in for Dinda's Unix traces, and the Google series
    are third parties' extracts from the 2011 cluster trace.

phrases:
  clearly: >
    "Clearly" means that the 95 % interval of the log ratio excludes zero, paired by series, or by
    seed where there is only one series.

claims:
  mean-load:
    where: Fig 3
    statement: The hybrid has the lowest MSSE at each of five lengths.
    paper: no figure survives.
    rule: &lowest
      Its error is clearly below that of {{ rivals | join(", ") }} at every length. {{ clearly }}
  two-hours:
    where: Fig 4, Tables 4-6
    statement: The hybrid has the lowest MSE from half an hour to two hours ahead.
    paper: gains of 88.78, 78.06 and 64.71 % and "accuracies" of 91, 83 and 65 %, all undefined.
    rule: *lowest
  out-of-sample:
    where: Out of sample
    statement: The hybrid has the lowest MSE at 80, 200 and 400 steps.
    paper: no figure survives.
    rule: *lowest
  noise:
    where: Fig 5-7
    statement: Google's load is much noisier than that of the Unix hosts.
    paper: no figure survives.
    rule: It needs Dinda's traces.
  network-adds: &ablation
    where: Design
    statement: The network adds to the VAR.
    paper: not measured.
    rule: Its MSE over the whole short horizon is clearly below that of {{ rival }}. {{ clearly }}
  var-adds:
    <<: *ablation
    statement: The VAR adds to the network.
  spocu:
    <<: *ablation
    statement: SPOCU does better than ReLU.
  last-value:
    <<: *ablation
    statement: The hybrid does better than repeating the last value.

sections:
  short:
    title: Up to two hours ahead (Tables 4-6, Fig 4)
    method: A relative error is a series' error over the last value's, as a geometric mean over
      series. One minus it is the gain on the last value.
    relative: On {{ data }}.
    errors: &errors >
      {{ kind | upper }} on {{ data }} by metric and steps ahead, as a mean over hosts.
    distribution: Fig 4. The distribution of MSE over hosts; further left is better.

  long:
    title: Mean load and long horizons (Fig 3)
    mean-load: Fig 3. Errors in mean load. {{ intervals }}
    errors: *errors

  examples:
    title: Traces and forecasts (Fig 5-7)
    traces: Fig 5. The first host's training rows, scaled by Eq 18.
    forecasts: Fig 6-7. The first host's first forecasts, laid end to end, and what was read.

  activation:
    title: SPOCU (Fig 2)
    chart: Fig 2. Uncapped, SPOCU turns back at 1.485, so the default here is c = 1.
