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
  lost: its figures are lost, so only the direction is known.

claims:
  mean-load:
    where: Fig 3
    statement: The hybrid forecasts mean load best (the lowest MSSE) at each of five lengths.
    paper: "{{ lost }}"
    rule: &lowest
      The log of each rival's error over the hybrid's, at every length, paired by host. The rivals
      are {{ rivals | join(", ") }}. The margin is {{ margin }}, or about 5 %.
    headline: &least least log ratio of a rival's error to the hybrid's
  two-hours:
    where: Fig 4, Tables 4-6
    statement: The hybrid has the lowest squared error (MSE) from half an hour to two hours ahead.
    paper: gains of 88.78, 78.06 and 64.71 %, which it does not define, so only the direction is known.
    rule: *lowest
    headline: *least
  out-of-sample:
    where: Out of sample
    statement: The hybrid has the lowest MSE at 80, 200 and 400 steps.
    paper: "{{ lost }}"
    rule: *lowest
    headline: *least
  noise:
    where: Fig 5-7
    statement: Google's load is much noisier than that of the Unix hosts.
    paper: "{{ lost }}"
    rule: It needs Dinda's traces.
  network-adds: &ablation
    where: Design
    origin: ours
    statement: The network adds to the VAR.
    paper: not measured.
    rule: The log of the MSE of {{ rival }} over the hybrid's, on the whole short horizon, paired by
      host. The margin is {{ margin }}.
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
    relative: Errors on {{ data }}, relative to repeating the last value.
    errors: &errors >
      {{ kind | upper }} on {{ data }} by metric and steps ahead, as a mean over hosts.
    distribution: The distribution of the mean squared error over hosts; further left is better (Fig 4).

  long:
    title: Mean load and long horizons (Fig 3)
    mean-load: The mean segment squared error (MSSE), which compares mean loads over ever longer parts of
      the horizon (Fig 3). {{ intervals }}
    errors: *errors

  examples:
    title: Traces and forecasts (Fig 5-7)
    traces: The first host's training rows, scaled to run from 0.1 to 0.9 (Fig 5).
    forecasts: The first host's first forecasts, laid end to end, and what was read (Fig 6-7).

  activation:
    title: SPOCU (Fig 2)
    chart: The SPOCU activation beside ReLU (Fig 2). Uncapped, it turns back at 1.485, so the
      default here is the cap c = 1.
