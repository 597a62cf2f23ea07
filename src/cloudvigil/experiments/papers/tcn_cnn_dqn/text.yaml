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
    rule: Its accuracy on such a split reaches that figure, less a margin of {{ margin }} points.
    headline: accuracy, %
  ahead:
    where: Tables 5, 7
    statement: TCN-CNN is more accurate than the {{ rival.name | upper }}.
    paper: 99.8 % against {{ theirs }} %.
    rule: Its lead in accuracy, paired by seed.
    headline: "{{ 'lead in accuracy, points' if rival.name == 'cnn' }}"
  overfits-less:
    where: Table 5
    statement: TCN-CNN overfits less than the MLP.
    paper: training minus validation accuracy is 1.23 against 5.68 points.
    rule: The MLP's training minus test accuracy, less TCN-CNN's.
  in-good-time:
    where: Table 5
    statement: One window is classified in good time.
    paper: 42.3 ms.
    rule: A stream's CPU time for a new row, on one core, is within that figure plus 4 ms.
  shorter-kernel:
    where: Fig 8
    statement: With one Zoom branch, a shorter kernel is more accurate.
    paper: 96.8, 94.3, 92.1 and 91.8 % for kernels of 2, 4, 8 and 16.
    rule: The shortest kernel's lead over the longest.
  slow-but-best:
    where: Fig 9
    statement: TCN-CNN converges slowest, but ends with the lowest loss.
    paper: by its learning curves.
    rule: Against each rival, it takes more epochs to come within a point of its best validation
      accuracy, and its best validation loss is lower. The margins are one epoch and 0.01.
  overfits-late:
    where: Table 4
    statement: Validation loss turns up again after epoch 200.
    paper: 0.082 at epoch 200 and 0.088 at epoch 250.
    rule: The rise between those epochs, in a run that does not stop early.
  zoom-matters:
    where: Ablation
    statement: The Zoom layer matters.
    paper: accuracy falls by 8.7 points without it.
    rule: TCN-CNN's lead over the CNN alone.
  cnn-matters:
    where: Ablation
    statement: The CNN matters for a joint disk and memory fault.
    paper: its detection falls by 12.3 points without the CNN.
    rule: TCN-CNN's lead in the recall of leak_disk over the Zoom layer alone.
  deployment:
    where: Cost
    statement: Training energy, traffic and edge load fall, and latency holds up to 500 VMs.
    paper: 28.6 % less energy, 42 % less traffic, 18 % more latency.
    rule: These describe the authors' hardware and deployment.
  near-perfect-unseen:
    where: Held-out episodes
    origin: ours
    statement: TCN-CNN is as accurate on episodes that it has never seen.
    paper: not tried.
    rule: Its accuracy reaches 99.8 %, less a margin of {{ margin }} points.

  frozen-drops:
    where: Fig 10
    statement: A model that is not updated does much worse on unfamiliar data.
    paper: from 98.65 % to at most 80 %.
    rule: TCN-CNN's accuracy under the familiar workload minus that under the unfamiliar one.
    headline: accuracy lost, points
  adapts-sooner:
    where: Fig 11
    statement: Ten new batches bring TCN-CNN back to 95 %, sooner than the MLP.
    paper: 235 iterations, against 327 for the MLP.
    rule: The iterations that it saves, starting from the weights saved at 96 % accuracy.
  deployed-is-fastest:
    where: Fig 12, Table 6
    statement: The weights saved at 96 % adapt fastest.
    paper: 121 iterations to 95 %, against 134 to 157 from other checkpoints.
    rule: The iterations that they save on the mean of the other checkpoints.
  environments:
    where: Environments
    statement: Adapting beats a static model in three further environments.
    paper: 97.2 % against 89.6 %.
    rule: The lead over the frozen model after one fine-tune.
  settles-high:
    where: Fig 13, 15
    statement: The trained controller settles at a high accuracy.
    paper: 98 %.
    rule: Its accuracy over the last sixth of a new three-phase stream reaches that figure, less a
      margin of {{ margin }} point.
  prefers-fine-tuning:
    where: Fig 14
    statement: The controller learns to fine-tune most, and to reset least.
    paper: near uniform in the first round; in the last, fine-tune is far ahead.
    rule: On new streams, without exploration, it fine-tunes more often than it keeps the weights,
      and keeps them more often than it resets. The margin is 5 % of the batches.
  beats-other-networks:
    where: Fig 15
    statement: TCN-CNN-DQN is more accurate than CNN-DQN and MLP-DQN.
    paper: above both, and steadier.
    rule: Its lead over each. The margin is {{ margin }} point.
  beats-adaptive-models:
    where: Table 8
    statement: TCN-CNN-DQN is more accurate than three other adaptive models.
    paper: 98.0 % against 89.5, 93.2 and 95.7 %.
    rule: Its lead over each, against the paper's lead over that model.
  controller-matters:
    where: Ablation
    statement: Under drift, a DQN that decides when to fine-tune beats never updating.
    paper: accuracy falls by 15.6 points without it.
    rule: The DQN's lead in accuracy over never updating, on the same new streams.
    headline: lead in accuracy, points
  recovers:
    where: Recovery
    origin: ours
    statement: One fine-tune is nearly as good as training from scratch in the new environment.
    paper: not tried.
    rule: It reaches 98 % of that accuracy.
  worth-having:
    where: Policies
    origin: ours
    statement: When updates cost something, {{ agent }} is worth having.
    paper: not tried.
    rule: With under half the updates of always fine-tuning, it loses no more than {{ margin }} point
      to that, nor to the best fixed policy, or blend of two, at its cost.

sections:
  classifiers:
    title: Naming the fault (Tables 5 and 7)
    method: >
      Six classes of equal size, so guessing scores 0.167. Every test window lies wholly inside a
      held-out episode. The linear model, logistic regression on each metric's mean, deviation and
      rise, is not in the paper: it shows how hard the task really is.
    table-7: How well each model names the class, on held-out episodes (Table 7).
    table-5: Each model's overfitting and cost (Table 5). The paper gives 0.85 GFLOPs for TCN-CNN, 0.32
      for the RNN, 1.52 for the CNN and 1.18 for the MLP, and does not say for how many windows.
    recall: Recall of each class.
    other-splits: >
      The paper splits overlapping windows at random, so each test window has near twins in
      training. The split by time is the operator's case: it also scores the windows just after a
      fault begins or ends, which are mostly filled by what came before.
    splits: The same with windows split at random, as in the paper, and split by time.

  data:
    title: The data (Fig 6 and 7)
    fig-6: The start of {{ data }}, before and after scaling (Fig 6).
    fig-7: Training rows of each class (Fig 7). Each epoch then draws equally from the classes.

  learning:
    title: Learning curves (Fig 9, Table 4)
    fig-9: Loss and accuracy after each epoch of training, as means over seeds (Fig 9).
    table-4: TCN-CNN's loss and accuracy by epoch, as means over seeds (Table 4).

  architecture:
    title: Kernels and ablations (Fig 8)
    kernels: One convolution over time (a Zoom branch) and the dense layers, by kernel length (Fig 8).
    ablations: TCN-CNN without its convolutions over time (cnn), or across metrics (zoom-only).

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
    fig-11: Iterations of fine-tuning to reach each accuracy, from the weights saved at 96 % (Fig 11).
    fig-12: >
      Accuracy on unfamiliar data during fine-tuning, by the pre-training accuracy at which the
      weights were saved (Fig 12). A run stops once it reaches 95 %. Means over seeds.

  further-environments:
    <<: *transfer
    title: Further environments (Table 6)

  paper-controller:
    title: The paper's controller (Fig 13-15, Table 8)
    method: The paper's state, discount and reward, in which an update is free. Rewards are
      divided by {{ "%g" % (1 / scale) }} before the DQN learns from them, which is our choice. A stream's thirds
      are familiar, mixed and unfamiliar. Each classifier starts from its 96 % checkpoint.
    table-8: Each classifier on new streams, with a DQN deciding its updates (Table 8).
    accuracy: Accuracy along a stream on {{ data }}, after and during the DQN's training (Fig 13, 15).
    fig-14: How often the DQN takes each action (Fig 14). In training, some are random exploration.
    baselines: Other adaptive models on the same streams, fine-tuned at a fixed period (Table 8).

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
