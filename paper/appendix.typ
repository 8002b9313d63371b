#import "data.typ": *

= The paper's figures and table, redrawn <redrawn>

These keep the paper's numbers. Notebooks 1 to 5 draw them.

#chart("fig1_samples", width: 85%) <samples>
#chart("fig2_holdouts", width: 62%)
#chart("fig3_architecture", width: 90%) <architecture>
#chart("fig4_mixed_holdout_a", width: 90%)
#chart("fig5_mixed_holdout_b", width: 90%)
#chart("fig6_probes_holdout_a", width: 90%)
#chart("fig7_probes_holdout_b", width: 90%)
#chart("fig8_tsne_holdout_b")

The measure at the right of Figure 8 is ours. We fit one vector for each word to the seen classes'
mean embeddings $mu_c$, by least squares around their mean $macron(mu)$. The sums $hat(mu)_c$ of those
vectors then predict the held-out classes $H$, and we score

$ R^2 = 1 - (sum_(c in H) norm(mu_c - hat(mu)_c)^2) / (sum_(c in H) norm(mu_c - macron(mu))^2). $

This weighs the directions of an embedding by their variance, and a probe can weigh them differently.
So an embedding may score low and still serve a probe well.

#counter(figure.where(kind: table)).update(0)
#results("table1", keys: 2, labels: 3, size: 7pt)[
  Accuracy in percent, as published and from our runs. The published averages for B are not the plain
  means of their classes, and ours are.
]
#counter(figure.where(kind: table)).update(2)

= A verdict on each claim

Notebook 6 states each claim as a quantity and a threshold. Where the paper gives no number, the
threshold is ours. A claim is _reproduced_ if the 95% interval lies wholly on its side of the threshold,
_not reproduced_ if it lies wholly on the other, and otherwise _undecided_. With fewer than ten seeds we
give no verdict. Rows 3b and 8 get none either, since they rest on a check and a measure of our own.
The claims differ in weight, so we do not add the verdicts up. In the published numbers, the random
control is itself above the standard probe on B, although the paper concludes that random labels do
harm.

Intervals are Student's for means and differences, and Bonett's for standard deviations. Differences
are paired, because runs of one seed share their initial weights. Where two conditions have different
numbers of seeds, we also give Welch's interval over all of them, and conclude from that.

#for (scale,) in (facts, ..other-scales) {
  figure(claims-table(scale), caption: [The claims on our literal reading at #scale scale, in percent
    or points. Factorisation is $100 R^2$.])
}

#results("choices", size: 8.5pt, columns: (auto, 1fr))[
  Our literal reading: what we chose where the paper is silent, and where we deviate.
] <choices>

= Seen against held-out accuracy

Raising the held-out scores moves a head along a curve. The _curve area_ in our tables is the area
under it, and is 100% only if some bias gets every image right.

#chart("fig14_seen_unseen_curves", width: 90%)
#results("summary", keys: 2, labels: 3)[Each head as it predicts, and calibrated.]
#results("heads")[The same networks under both heads, at #facts.evidence.]

= Controls and readings <controls>

Each control in notebook 8 changes one thing in one of the paper's methods, at small scale.
#found("letters", "beta")

#chart("fig15_controls", width: 92%)
#results("controls", size: 7pt)[The controls, as each head predicts. Changes are in points from the group's baseline.]

False copies give the loss two floors. A network that knows only an image's class can do no better
than the first. It reaches the second once it has memorised which images got which false labels.

#chart("fig16_memorising") <memorising>
#results("redrawn", size: 7pt)[The end of that training, with both heads calibrated.]

#found("scales")

#chart("fig17_expansion", width: 90%) <expansion>
#results("expansion", keys: 2, labels: 3, size: 7pt)[
  Holdout and seen accuracy in percent, and the change in points. It is paired by seed.
  The words head is always calibrated.
]
#results("endings", keys: 2, labels: 3, size: 6.8pt)[
  The same runs at small scale, averaged over both holdouts and over a group of rows, with five seeds. Seen
  accuracy follows each interval. "False copies add" is their gain in points over that line.
] <endings>
#results("causes", size: 7pt)[
  Row 1, and the same with a white background or a ReLU, at small scale with five seeds. Cells give holdout
  accuracy at seen accuracy, in percent over both holdouts. Gains are in points.
] <causes>

The design of the readings has twelve rows, which vary five settings evenly: what follows the last
convolution, the background, the palette, the number of images, and the loss that the scheduler
follows. Each row is scored with batch norm frozen and unfrozen while the probe trains, and every seed
draws its own images. A reading's distance is its mean gap from eight published accuracies.

#results("screen", keys: 0, labels: 7, size: 7pt)[
  Every reading of the design, closest first, with three seeds at small scale. The last two columns give
  accuracy in percent on blue-triangle, green-circle, red-circle and yellow-triangle, with seen accuracy
  in parentheses.
]
#results("finalists", keys: 0, labels: 7, size: 7pt)[The best three rows again, with the same seeds at paper scale.]
#results("prediction")[
  The test of the closest reading, which was chosen by fit, on seeds 3 to 12 at paper scale.
  #found("precisions")
] <prediction>
#results("closest", size: 7pt)[What copies with structured, random and true labels add to the probe on those seeds, in points.]
#results("settings")[
  Holdout and seen accuracy in percent, over all the rows that share a choice, with batch norm frozen.
  We did not plan this comparison, and it cannot show which settings act only together.
] <settings>

= The recipe, and the paper's next steps <recipe>

The recipe of notebook 7 changes four things. The targets are

$ y_i prop exp(-t |W_i triangle.t W_j|), $

where $|W_i triangle.t W_j|$ counts the words that only one of the two names has, and $t$ is such that the
true class keeps 0.8. The optimiser is AdamW, with a weight decay of 0.5 and one cycle up to a learning
rate of 0.01. Every image keeps a twentieth of its difference from grey. The head is the words head,
calibrated. We fixed a first version on A and B, called _unfaded_, with a seed that we do not report. We
then developed fading on B, on smaller grids, and on a hard pair: blue-circle with blue-rectangle.

#found("ingredients")

#chart("fig18_reliable", width: 92%)
#results("reliable", keys: 2, labels: 3)[Our recipe beside the paper's methods, under the same calibration.]
#results("pairs")[
  Means and intervals over pairs, at small scale. The pairs share one seed, so these leave out its luck.
]
#results("ingredients", size: 7pt)[The recipe with one change, at small scale. Changes are in points from the baseline.]

The paper proposes more classes, other networks, distortion that changes over time, and nested rounds.
We give each one compact, untuned experiment at small scale. With three seeds these are leads, and not
verdicts. The 48 classes have a colour, a fill and a shape. #found("classes_seen")

#chart("fig19_classes", width: 88%)

The other networks are ours at twice the width, a ResNet of two stages and a ViT of three layers.
#found("backbones", "depth", "stages")

#results("limits", keys: 0, labels: 1, size: 6.8pt)[
  Holdout B, with every head calibrated. Changes are in points from the group's baseline.
]

= Real images <real-details>

The goods are from Kaggle's Fashion Product Images, the playing cards from its Cards Image Dataset, and
the letters from the computer fonts of Chars74K. Our copies carry no licence, so @tasks shows each
task's classes and not its pictures. The goods and playing cards are trained at 64 pixels, and the
letters at 32, for as long as our `fit` command would choose. Figures call that the _fit scale_. The ceiling is scored only on the images that it does not train on. No font is on both sides of a split. The held-out classes were dealt by a rule fixed
beforehand, and may share a few classes with the development ones. Notebook 9 has the code of every
rival, and `docs/factored.md` gives our method step by step.

#chart("fig20_tasks") <tasks>

#found("tuning")

#results("tuning", keys: 0, labels: 1)[H in percent on the development holdout of the goods, with one seed.]
#results("rivals", size: 7pt)[
  Every method on every task, in percent. Each class weighs the same. A calibration error is the mean gap
  between a model's confidence and its accuracy.
]

#found("own_bias", "errors", "worst_class", "factored_pairs")

#results("ablations")[Our method with one ingredient taken out, in percent. The hard pair trains for three epochs.]
#results("pretrained")[
  Frozen pretrained networks, on images of 112 pixels, with one seed. SigLIP is scored on about 500 test
  images of each task, and DINOv2 uses 56 images of each class of letters.
]

We also ran the paper's own network and methods on 4,401 of Tom White's photographs of SET cards @white,
whose names give a number, a colour, a shading and a shape. Colour and shape alone make 9 classes, each
held out once. All four words make 81, of which we hold out 27. The files form two groups: one trains and
calibrates, and all scores are on the other. Validation images are shown under slightly varied light. We
chose that step on these photographs, so seen accuracy may be too high. #found("cards", "cards_fading")

#chart("fig21_cards")
#results("cards", size: 7pt)[
  The SET cards, with every head calibrated. A seed's score on 9 classes is the mean of its nine runs.
]
