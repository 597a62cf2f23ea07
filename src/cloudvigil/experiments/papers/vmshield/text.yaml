# The words of the VMShield paper's report. Each entry is a Jinja template.

introduction:
  - >
    "Adaptive and scalable protection framework for virtual machines leveraging deep learning and
    dynamic defense", Scientific Reports, 2025 (DOI 10.1038/s41598-025-26221-8). An autoencoder
    compresses windows of telemetry, density clustering scores them, a transformer and boosted trees
    classify them, and a controller chooses a response.
  - >
    The paper gives no settings, its VM telemetry is private, and its tables' figures are
    reconstructed from its prose. Here 'vmshield-paper' is its design: one scaling for the fleet,
    SMOTE, and trees that see only what the 16-number bottleneck keeps. 'vmshield' is our default,
    whose trees also see the inputs, measured against each VM's healthy past. The IDS2018 data are
    whichever files are in the data folder; ours are a sample of 9,877 flows made by third parties.
    Our VMs are simulated,
    with the paper's four attacks from subtle to blatant. Its exploratory figures (Fig 3-23) are
    drawn for any telemetry by `cloudvigil data inspect --report`.

phrases:
  over_folds: Means over folds, with 95 % intervals.

claims:
  near-perfect: &design
    where: "{{ 'Tables 2, 4' if published else 'Our defaults' }}"
    origin: "{{ 'paper' if published else 'ours' }}"
    statement: Attacks are told from normal rows almost without error.
    paper: accuracy 99.8 ± 0.2 % and F1 99.6 ± 0.3 %, on random folds.
    rule: On random folds, both reach those figures, less the paper's own spreads.
    headline: "{{ 'accuracy or F1, whichever decides, %' if published }}"
  beats-trees:
    <<: *design
    where: &table-2 "{{ 'Table 2' if published else 'Our defaults' }}"
    statement: It beats random forests and boosted trees.
    paper: accuracy 99.8 % against at most 96.2 %.
    rule: >
      Its lead over each, paired by contiguous fold,
      {% if published %} in accuracy.
      {% else %} in F1, with LightGBM among them. The margin is {{ margin }} point. {% endif %}
    headline: "{{ 'lead in accuracy over the rival that decides, points' if published }}"
  fewer-false-alarms:
    <<: *design
    where: *table-2
    statement: It raises 35 % fewer false alarms.
    paper: 140 in 10,000, which its accuracy of 99.8 % rules out.
    rule: The percentage by which it raises fewer than the baseline with the best F1, while it loses
      no more than {{ margin }} point of F1.
    headline: ""
  significant:
    <<: *design
    where: "{{ 'Table 3' if published else 'Our defaults' }}"
    statement: It is better than a transformer, a GRU with boosted trees (GRU-GBM) and an LSTM.
    paper: p < 0.05 for accuracy, F1 and the share of attacks caught at 0.5 % false alarms; its
      accuracy is 99.8 % against at most 98.5 %.
    rule: Its lead over each rival in each measure, paired by contiguous fold. Where the paper has
      no figure, the margin is {{ margin }} point.
    headline: "{{ 'lead in the comparison that decides, points' if published }}"
  no-leak:
    <<: *design
    where: "{{ 'Table 4' if published else 'Our defaults' }}"
    statement: Random folds do not leak.
    paper: scaling and SMOTE are fitted inside each fold.
    rule: Contiguous folds lose no more than {{ margin }} point of F1 to random ones.
    headline: ""
  in-good-time:
    <<: *design
    where: "{{ 'Fig 26' if published else 'Our defaults' }}"
    statement: A window is answered in good time.
    paper: 240 ms, within 8 ms.
    rule: A stream's CPU time for all four stages, on one core, is within that.
    headline: ""
  host:
    where: Fig 26, 27
    statement: It costs the host 6.7 %, keeps up with 850 Mbit/s, and beats four load balancers.
    paper: '"computational efficiency" of 99.1 %.'
    rule: The first two describe the authors' hardware; the last has no definition.
  stage-adds:
    where: Design
    origin: ours
    statement: The {{ stage }} adds to the detection of our default model.
    paper: it has no ablation.
    rule: The share of attacks caught at 0.5 % false alarms, minus that without the stage. The
      margin is {{ margin }} point.
  printed-controller: &controller
    where: Eq 63-77 as printed
    origin: ours
    statement: The controller contains attacks and spares healthy VMs.
    paper: not measured.
    rule: It prevents at least half the damage, and costs at most 5 % of healthy work.
  corrected-controller:
    <<: *controller
    where: Eq 63-77 corrected
  graded-actions:
    <<: *controller
    where: Eq 66-73
    statement: Graded, adaptive actions beat quarantine at a fixed threshold.
    rule: Against a fixed threshold that releases as it does, it gains in damage prevented and
      healthy work spared together, and loses no more than {{ margin }} point in either.

sections:
  baselines:
    title: Against the paper's baselines (Tables 2 and 3)
    method: >
      Folds are contiguous, and every model sees the same rows behind each score. The paper's
      baselines are trained with SMOTE inside each fold; LightGBM, which the paper lacks, is not. Our
      default learns what is usual for each VM, so the baselines beside it are given the same
      deviations from that (the option profiles). The paper's design does not, nor do its baselines.
      Duplicate records stay in one fold.
    missed: >
      On {{ data }}, at 0.5 % FPR, VMShield misses {{ "{:.1f}".format(ours) }} % of attack rows and
      the best baseline, {{ best }}, {{ "{:.1f}".format(theirs) }} %.
    table-2: Attack against normal (Table 2). TPR at 0.5 % FPR is the share of attack rows caught
      while 0.5 % of normal rows are flagged. {{ over_folds }}
    calibration: Calibration and cost. {{ over_folds }}
    nezha: Nezha's faults are real but few, and their ends are not recorded, so each is taken to
      last three rows. Some leave no trace in a pod's metrics.
    pods: Faults of pods. {{ over_folds }}

  whole-sets:
    title: Against LightGBM on whole public sets
    single-rows:
      method: Three rows in four of ToN-IoT are duplicates, its files are sorted by class, and the
        IDS2018 sample (9,877 flows, made by third parties) has no time order. So single rows are the fair test, with each class's rows
        cut into runs.
      table: Single rows. TPR is at 0.5 % FPR. {{ over_folds }}
    file-order:
      method: A window over a sorted file gains by reading its order, which live traffic lacks.
      table: Windows in file order. TPR is at 0.5 % FPR. {{ over_folds }}

  leakage:
    title: What random folds buy (Table 4)
    method: After a random split, a test row's twins and overlapping windows are in training.
    table-4: The same models on random and on contiguous folds, as means over folds (Table 4).

  curves:
    title: Precision and calibration (Fig 24 and 25)
    fig-25: Precision against recall (Fig 25), and how well scores match the share of attacks. All
      folds are pooled.
    fig-24: The rows around the first attack in {{ data }}, and what each model calls them (Fig 24).

  ablations:
    title: Without each stage
    method: With the bottleneck, the trees see only the transformer's state and the last token, as
      in the paper. With the fleet's profile, no VM is measured against its own past.
    table: One change at a time. {{ over_folds }}

  unseen:
    title: An attack never seen in training
    table: Each kind's TPR at 0.5 % FPR. Means over seeds, from a few attacks of each kind.

  cost:
    title: Latency and load (Fig 26 and 27)
    stages: CPU milliseconds of each stage for one window of {{ data }}.
    load: Against load, on {{ data }}.

  mitigation:
    title: Mitigation in a closed loop
    method: >
      The fitted detector scores a simulated fleet a tick at a time, a policy acts, and the action
      cuts both the attack and the VM's own work from the next tick's telemetry. Every policy meets
      the same attacks, and every second VM gets none. A fixed threshold quarantines a VM while its
      threat is above 0.5; held, it releases as the controller does. How much an action stops is our
      invention, so it is varied: the world 'assumed' shares the controller's own figures, in 'weak'
      every action does less, and in 'by-attack' an action helps only against some attacks.
    table: Policies acting on {{ model }} on {{ data }}. An attack is contained once half of it is
      stopped; one that never is counts with its whole length. {{ intervals }}
    timeline: The first seed's attacks, and each policy's actions in the {{ world }} world.
