# The words of the TCN-CNN and DQN paper's report. Each entry is a Jinja template.

introduction:
  - Chen, Xu and Gou, "IaaS Cloud Adaptive Anomaly Detection Based on the DQN Algorithm", Journal of
    Web Engineering 25(4), 2026 (DOI 10.13052/jwe1540-9589.2543). A convolutional network names the
    fault in 64 samples of memory, CPU, disk and network, and a deep Q-network decides whether to
    keep, fine-tune or reset its weights as the data drift.
  - >
    The paper's data are private, so ours were made as it made its own: a real machine under a
    workload and six scenarios, here at varied severities, sampled 100 times as fast, and under two
    workloads, web and batch. Further environments are faults injected into simulated and real
    traces. Test windows come from episodes that nothing was trained on, and each seed tests another
    fifth of them.

claims:
  near-perfect:
    where: Table 7
    statement: TCN-CNN names the six classes almost without error.
    paper: 99.8 %, on a random split of overlapping windows.
    rule: Its mean accuracy on held-out episodes, to one decimal, is at least 99.8 %.
  ahead:
    where: Tables 5, 7
    statement: TCN-CNN is more accurate than the {{ rival.name | upper }}.
    paper: 99.8 % against {{ theirs }} %; p < 0.001.
    rule: It is clearly ahead. "Clearly" means that the paired 95 % interval excludes zero.
  overfits-less:
    where: Table 5
    statement: TCN-CNN overfits less than the MLP.
    paper: training minus validation accuracy is 1.23 against 5.68 points.
    rule: Its training minus test accuracy is clearly the smaller.
  in-good-time:
    where: Table 5
    statement: One window is classified in good time.
    paper: 42.3 ms.
    rule: A stream takes less CPU time than that for a new row, on one core.
  shorter-kernel:
    where: Fig 8
    statement: With one Zoom branch, a shorter kernel is more accurate.
    paper: 96.8, 94.3, 92.1 and 91.8 % for kernels of 2, 4, 8 and 16.
    rule: The shortest kernel is clearly ahead of the longest.
  slow-but-best:
    where: Fig 9
    statement: TCN-CNN converges slowest, but ends with the lowest loss.
    paper: by its learning curves.
    rule: Of the four models, it takes the most epochs to come within a point of its best validation
      accuracy, and its best validation loss is the lowest, on average.
  stops-early:
    where: Table 4
    statement: Validation loss turns up again, so early stopping keeps an earlier epoch.
    paper: the best is about epoch 200 of 250.
    rule: In most runs the best epoch is within the first four fifths of those run.
  zoom-matters:
    where: Ablation
    statement: The Zoom layer matters.
    paper: accuracy falls by 8.7 % without it.
    rule: TCN-CNN is clearly ahead of the CNN alone.
  cnn-matters:
    where: Ablation
    statement: The CNN matters for a joint disk and memory fault.
    paper: its detection falls by 12.3 % without the CNN.
    rule: TCN-CNN's recall of leak_disk is clearly ahead of the Zoom layer's alone.
  deployment:
    where: Cost
    statement: Training energy, traffic and edge load fall, and latency holds up to 500 VMs.
    paper: 28.6 % less energy, 42 % less traffic, 18 % more latency.
    rule: These describe the authors' hardware and deployment.

  frozen-drops:
    where: Fig 10
    statement: A frozen model does much worse on unfamiliar data.
    paper: 70-80 %.
    rule: TCN-CNN's accuracy clearly falls, and by 10 points or more.
  adapts-sooner:
    where: Fig 11
    statement: Ten new batches bring TCN-CNN back to 95 %, sooner than the MLP.
    paper: 235 iterations, against 327 for the MLP and 131 for the CNN.
    rule: From the 96 % checkpoint it needs clearly fewer iterations.
  deployed-is-fastest:
    where: Fig 12, Table 6
    statement: The weights saved at 96 % adapt fastest.
    paper: 121 iterations to 95 %, against 134 to 157 from other checkpoints.
    rule: They need clearly fewer iterations than the mean of the other checkpoints.
  environments:
    where: Environments
    statement: Adapting beats a static model in three further environments.
    paper: 97.2 % against 89.6 %.
    rule: After one fine-tune the model is clearly ahead of the frozen one.
  settles-high:
    where: Fig 13, 15
    statement: The trained controller settles at a high accuracy.
    paper: 98 %.
    rule: Its mean accuracy over the last sixth of a new three-phase stream is 97 % or more.
  prefers-fine-tuning:
    where: Fig 14
    statement: The controller learns to fine-tune most, and to reset least.
    paper: near uniform in the first round; in the last, fine-tune is far ahead.
    rule: In the last training stream fine-tune is the commonest action and reset the rarest.
  beats-other-networks:
    where: Fig 15
    statement: TCN-CNN-DQN is more accurate than CNN-DQN and MLP-DQN.
    paper: above both, and steadier.
    rule: It is clearly ahead of each.
  beats-adaptive-models:
    where: Table 8
    statement: TCN-CNN-DQN is more accurate than three other adaptive models.
    paper: 98.0 % against 89.5, 93.2 and 95.7 %.
    rule: It is clearly ahead of each.
  controller-matters:
    where: Ablation
    statement: The controller matters under drift.
    paper: accuracy falls by 15.6 % without it.
    rule: The DQN is clearly ahead of never updating.
  recovers:
    where: Recovery
    statement: One fine-tune is nearly as good as training from scratch in the new environment.
    paper: not in the paper.
    rule: On average it reaches 98 % of that accuracy.
  worth-having:
    where: Policies
    statement: When updates cost something, {{ agent }} is worth having.
    paper: not in the paper.
    rule: On average it is within a point of always fine-tuning, with at most half the updates, and
      no worse than the best fixed policy, or blend of two, at its cost.

sections:
  classifiers:
    title: Naming the fault (Tables 5 and 7)
    method: >
      Six classes of equal size, so guessing scores 0.167. Every test window lies wholly inside a
      held-out episode. The linear model, logistic regression on each metric's mean, deviation and
      rise, is not in the paper: it shows how hard the task really is.
    table-7: Table 7.
    table-5: "Table 5: overfitting and cost."
    recall: Recall of each class.
    other-splits: >
      The paper splits overlapping windows at random, so each test window has near twins in
      training. The split by time is the operator's case: it also scores the windows just after a
      fault begins or ends, which are mostly filled by what came before.
    splits: Two other splits.

  data:
    title: The data (Fig 6 and 7)
    fig-6: "Fig 6: the start of {{ data }}, before and after scaling."
    fig-7: "Fig 7: training rows of each class. Each epoch then draws equally from the classes."

  learning:
    title: Learning curves (Fig 9, Table 4)
    fig-9: Fig 9. Means over seeds.
    table-4: "Table 4: TCN-CNN. Means over seeds."

  architecture:
    title: Kernels and ablations (Fig 8)
    kernels: "Fig 8: one Zoom branch, then the head."
    ablations: Without the Zoom layer, or the CNN.

  imbalance:
    title: Rare faults
    method: The paper leaves class weights and the focal loss to future work. Here most rows are
      healthy, in training and in the test alike. A focal_gamma of 0 is cross-entropy.
    table: Ways to balance the classes.

  transfer: &transfer
    title: An unfamiliar environment (Fig 10-12)
    recovery: Accuracy on held-out episodes of the unfamiliar environment, before and after one
      fine-tune of {{ options.passes }} passes over 20 batches of its other episodes.
    checkpoints: Iterations on ten new batches to reach 95 %, by the checkpoint started from. A run
      that never does counts as {{ options.iterations }}; n/a means that pre-training fell short.
    fig-11: "Fig 11: iterations from the 96 % checkpoint."
    fig-12: >
      Fig 12: fine-tuning from each checkpoint. A run stops once it reaches 95 %. Means over seeds.

  further-environments:
    <<: *transfer
    title: Further environments (Table 6)

  paper-controller:
    title: The paper's controller (Fig 13-15, Table 8)
    method: The paper's state, discount and reward, in which an update is free. A stream's thirds
      are familiar, mixed and unfamiliar. Each classifier starts from its 96 % checkpoint.
    table-8: "Table 8: each classifier under a DQN."
    accuracy: Means of 10 and of 100 batches on {{ data }}.
    fig-14: "Fig 14: the actions taken."
    baselines: "Table 8: the other adaptive models, on the same streams and a fixed period."

  policies:
    title: The DQN against fixed policies
    method: A fine-tune costs {{ "%g" % options.control.update_cost }} of reward. Streams have
      stable spells, jumps and drifts to the unfamiliar environment, returns to the familiar one,
      and bursts of wrong labels. Every policy plays the same new streams, and is measured on
      held-out episodes. The best fixed policy is picked on those very streams, which favours it. A
      rehearsed agent has never seen the unfamiliar environment, only shifted copies of the familiar
      one, like the agent of an AdaptiveClassifier.
    table: Policies on {{ data }}. {{ intervals }}
    chart: Accuracy against updates, and along one stream.
    labels: The first policy with fewer or later labels.

  budget:
    title: Reductions from the paper's budget
    method: The option beside each reduction restores the paper's budget. The paper pre-trained for
      8.7 hours on a GPU, on 14 days of readings.
    table: Each reduction.
    epochs: most epochs of pre-training
    layers: last layers that a fine-tune trains
    passes: iterations for each cached batch
    steps: the DQN's training steps
    seeds: independent runs
