# The words of the VMShield paper's report. Each entry is a Jinja template.

introduction:
  - >
    "Adaptive and scalable protection framework for virtual machines leveraging deep learning and
    dynamic defense", Scientific Reports, 2025 (DOI 10.1038/s41598-025-26221-8). An autoencoder
    compresses windows of telemetry, density clustering scores them, a transformer and boosted trees
    classify them, and a controller chooses a response.
  - >
    The paper gives no settings, its VM telemetry is private, and its tables' figures are
    reconstructed from its prose. Here 'as-published' is its design: one scaling for the fleet,
    SMOTE, and trees that see only what the 16-number bottleneck keeps. 'vmshield' is our default,
    whose trees also see the inputs, measured against each VM's healthy past. Our VMs are simulated,
    with the paper's four attacks from subtle to blatant. Its exploratory figures (Fig 3-23) are
    drawn for any telemetry by `cloudvigil data inspect --report`.

phrases:
  over_folds: Means over folds, ± the 95 % interval.

claims:
  near-perfect:
    where: Tables 2, 4
    statement: Attacks are told from normal rows almost without error.
    paper: accuracy 99.8 ± 0.2 % and F1 99.6 ± 0.3 %, on random folds.
    rule: On random folds, both means reach the lower ends of those ranges.
  beats-trees:
    where: Table 2
    statement: It beats random forests and boosted trees.
    paper: accuracy 99.8 % against at most 96.2 %.
    rule: On contiguous folds, its F1 is clearly above the best of them. "Clearly" means that the
      95 % interval, paired by fold, excludes zero.
  fewer-false-alarms:
    where: Table 2
    statement: It raises 35 % fewer false alarms.
    paper: 140 in 10,000, which its accuracy of 99.8 % rules out.
    rule: It raises at most 65 % as many as the baseline of the best F1, at an F1 no lower.
  significant:
    where: Table 3
    statement: It is significantly better than the transformer, GRU-GBM and the LSTM.
    paper: p < 0.05 for accuracy, F1 and TPR at 0.5 % FPR.
    rule: It leads in every such comparison, by both the t-test and Wilcoxon's.
  no-leak:
    where: Table 4
    statement: Random folds do not leak.
    paper: scaling and SMOTE are fitted inside each fold.
    rule: They raise the mean F1 by no more than the paper's own spread of 0.3 points.
  every-stage-adds:
    where: Design
    statement: Every stage adds to detection.
    paper: asserted, but not measured.
    rule: TPR at 0.5 % FPR is clearly lower without the stage.
  in-good-time:
    where: Fig 26
    statement: A window is answered in good time.
    paper: 240 ms.
    rule: A stream takes less CPU time than that for all four stages, on one core.
  host:
    where: Fig 26, 27
    statement: It costs the host 6.7 %, keeps up with 850 Mbit/s, and beats four load balancers.
    paper: '"computational efficiency" of 99.1 %.'
    rule: The first two describe the authors' hardware; the last has no definition.
  printed-controller: &controller
    where: Eq 63-77 as printed
    statement: The controller contains attacks and spares healthy VMs.
    paper: asserted, but not measured.
    rule: It prevents clearly over half the damage, and costs clearly under 5 % of healthy work.
  corrected-controller:
    <<: *controller
    where: Eq 63-77 corrected
  graded-actions:
    where: Eq 66-73
    statement: Graded, adaptive actions beat quarantine at a fixed threshold.
    paper: asserted, but not measured.
    rule: Against a fixed threshold that releases as it does, it is clearly better in damage
      prevented or in healthy work lost, and on average no worse in the other.

sections:
  baselines:
    title: Against the paper's baselines (Tables 2 and 3)
    method: >
      Folds are contiguous, and every model sees the same rows behind each score. The paper's
      baselines are trained with SMOTE inside each fold; LightGBM, which the paper lacks, is not. To
      save time, a fold of records is trained on a sample of its rows (most_labels) and each network
      for a few epochs: the provenance gives both. Only VMShield learns what is usual for each VM,
      and the ablations show what that is worth.
    missed: >
      On {{ data }}, at 0.5 % FPR, VMShield misses {{ "{:.1f}".format(ours) }} % of attack rows and
      the best baseline, {{ best }}, {{ "{:.1f}".format(theirs) }} %.
    table-2: Table 2. {{ over_folds }}
    calibration: Calibration and cost. {{ over_folds }}
    nezha: Nezha's faults are real but few, and their ends are not recorded, so each is taken to
      last three rows. Some leave no trace in a pod's metrics.
    pods: Faults of pods. {{ over_folds }}

  whole-sets:
    title: Against LightGBM on whole public sets
    single-rows:
      method: Three rows in four of ToN-IoT are duplicates, its files are sorted by class, and the
        IDS2018 sample has no time order. So single rows are the fair test, with each class's rows
        cut into runs.
      table: Single rows. TPR is at 0.5 % FPR. {{ over_folds }}
    file-order:
      method: A window over a sorted file gains by reading its order, which live traffic lacks.
      table: Windows in file order. TPR is at 0.5 % FPR. {{ over_folds }}

  leakage:
    title: What random folds buy (Table 4)
    method: After a random split, a test row's twins and overlapping windows are in training.
    table-4: Table 4. Means over folds.

  curves:
    title: Precision and calibration (Fig 24 and 25)
    fig-25: Fig 25, and calibration. All folds pooled.
    fig-24: "Fig 24: the first attack in {{ data }}."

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
