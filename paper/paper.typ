#import "data.typ": *

#let title = "[Re] Complexity Induction: Compositional Generalization via Structured Label Distortion"
#set document(title: title, date: none)
#set page(paper: "a4", margin: (x: 2.2cm, y: 2.2cm), numbering: "1")
#set text(10.5pt, lang: "en", region: "gb")
#set par(justify: true)
#set heading(numbering: "1.1")
#set math.equation(numbering: "(1)")
#show heading: set block(above: 1.3em, below: 0.8em)
#show table: set text(8.5pt, hyphenate: false)
#show table: set par(justify: false)
#show figure: set block(above: 1.2em, below: 1.2em)
#show figure.caption: set text(9pt)
#show figure.where(kind: table): set figure(numbering: "I")
#show figure.where(kind: table): set figure.caption(position: top)

#let chart(name, caption, width: 92%) = figure(
  image("../figures/" + name + ".pdf", width: width), caption: caption,
)
#let numbers-right(x, _) = if x < 3 { left } else { right }
#let results(name, keys, notebook, caption, labels: 2) = figure(
  {
    show table: set text(7.6pt)
    csv-table(name, keys, align: (x, _) => if x < labels { left } else { right })
  },
  caption: [#caption From #raw("notebooks/" + notebook).],
)
#let from(notebook) = [From #raw("notebooks/" + notebook).]

#align(center)[
  #par(justify: false, text(16pt, weight: "bold", title))
  A replication report, built from its own run records
  #if facts.scale == "smoke" { par(text(red, strong[Smoke test: no number here is a result.])) }
]

#pad(x: 1cm)[
  *Abstract.* Abramov [1] reports that a plain convolutional network can name combinations of colour
  and shape that it never saw, if its training labels are distorted according to the overlap between
  class names. We reimplement the method from the text and test its claims over many seeds. At
  #facts.evidence, accuracy on the held-out classes of the paper's two splits, A and B, is
  #both("One-hot") with one-hot labels. With mixed labels it is #both("Mixed"), at a seen
  accuracy of #both("Mixed", column: "Seen %"). A probe on the one-hot network reaches
  #both("Standard probe"), at #both("Standard probe", column: "Seen %"). The paper's best method, a probe on a network
  trained with structured false copies, reaches #both("Expanded probe"), at a seen accuracy of
  #both("Expanded probe", column: "Seen %"). Those numbers are for our literal reading of the
  settings that the paper leaves open. #finding("screen", "spread")
  We then go past the original, with a cheaper recipe, further controls, and a method for real
  images. #finding("factored", "goods")
]

= Introduction

A classifier with one output per class learns nothing about a class that has no training images,
except never to predict it. Yet "red circle" is plainly related to "red triangle" and to "blue
circle". The usual remedy builds that relation into the model, for instance with one head per
attribute. Abramov [1] leaves the model alone and puts the relation into the labels, under the name
_complexity induction_. The paper argues for two mechanisms: soft labels teach the last layer to use
structure that the embedding already has, and false copies of training images improve that structure.

We did not have the author's code, so this is a replication from the description alone. Beside the
original experiments we report seen accuracy, intervals on paired differences, the trade between
seen and held-out classes, and a direct measure of factorisation. Figures 1 to 8 and Table I follow
the numbering of the original. @verdicts gives the verdict on each claim.

= Method

A class name $a$ is split into its set of words $W_a$. With $|w|$ the number of letters in a word,
the similarity of two names is

$ S(a, b) = (sum_(w in W_a inter W_b) |w|) / (sum_(w in W_a union W_b) |w|), $

so that $S("red-circle", "red-triangle") = 3 slash 17$.

*Mixed labels.* An image of class $j$ gets the weights and the loss

$ tilde(y)_i = S(c_j, c_i), quad tilde(y)_j = 1, $
$ cal(L) = - sum_i tilde(y)_i / (sum_k tilde(y)_k) log p_i, $

where $p$ is the softmax of the network's scores. The sum runs over all classes, so held-out outputs
are trained on images of their relatives.

*Expanded data.* Targets stay one-hot, but each image of class $j$ is added again as each other seen
class $i$ with probability

$ P(i | j) = beta S(c_j, c_i), quad beta = 0.2. $

The _random_ control makes the same copies and draws their false classes uniformly.

*The probe.* A trained network is frozen up to its embedding, and a new linear layer is trained on
mixed labels. The standard, expanded and random networks need it, because their own targets give no
mass to a held-out class.

*Factorisation.* We fit one vector per word to the mean embeddings $mu_c$ of the seen classes, by
least squares around their mean $macron(mu)$. The sums $hat(mu)_c$ of those vectors then predict the
held-out classes $H$, and we score

$ R^2 = 1 - (sum_(c in H) norm(mu_c - hat(mu)_c)^2) / (sum_(c in H) norm(mu_c - macron(mu))^2). $

= Set-up

Each image shows one of three shapes in one of four colours (@samples). Two of the twelve classes
are held out (@holdouts). The network (@architecture) is trained with Adam and a learning rate that
falls on plateaus, and the epoch with the lowest training loss is evaluated. Held-out images are
used for scoring only. Seen accuracy comes from a third set of images, apart from training and
validation. @choices lists what we had to decide, and where we deviate. We call those choices our
_literal reading_ of the original, and try others in @readings.

We use two scales. _Paper_ scale is the original protocol. _Small_ scale halves the image side and
shortens training, which makes many seeds affordable on a CPU. Figures 4 to 9 show #facts.evidence.
Brackets hold 95% intervals over seeds: Student's for means and for differences, which are paired
because runs of one seed share their initial weights, and Bonett's for standard deviations. Where
two conditions have different numbers of seeds, we also give Welch's interval over all of them.
Fewer than five seeds are listed, in place of an interval. Error bars on histograms are exact
binomial intervals.

#chart("fig1_samples", width: 80%)[Four samples of each class.] <samples>
#chart("fig2_holdouts", width: 58%)[The two splits. Hatched classes are held out.] <holdouts>
#chart("fig3_architecture", width: 85%)[The backbone (blue) and the classifier (green).] <architecture>

= Results

== Mixed labels

With one-hot labels, validation accuracy in percent is #ours("1b") #verdict("1b"), and holdout
accuracy is #both("One-hot") #verdict("1a"). Mixed labels give #ours("2") #verdict("2"), at a seen
accuracy of #both("Mixed", column: "Seen %").

@mixed-a and @mixed-b show the runs behind those means. The standard deviation of a run's holdout
accuracy, in points, is #ours("3a") #verdict("3a"). Without our batch-norm refresh it is
#ours("3b") #verdict("3b"). Those are for the mean of a run's two classes. Class by class, with the
refresh, it is #class-spreads.

The original finds blue-triangle much harder than green-circle; our gap
in that direction is #claim("4a").first().Ours points #verdict("4a").

#chart("fig4_mixed_holdout_a")[Mixed labels on holdout A. The legend gives means in percent.] <mixed-a>
#chart("fig5_mixed_holdout_b")[Mixed labels on holdout B.] <mixed-b>

== The probe

A probe on the one-hot network scores #both("Standard probe"). Its difference from full mixed
training, in points, is #ours("5") #verdict("5"). Its seen accuracy is
#both("Standard probe", column: "Seen %"), where the same backbone's own classifier has
#both("One-hot", column: "Seen %"). The original does not report seen accuracy for its probes. The
gap between green-circle and blue-triangle is #claim("4b").first().Ours points #verdict("4b").

== Structured and random false copies

In points of holdout accuracy, the expanded probe differs from the standard probe by #ours("6a")
#verdict("6a"), and from the random control by #ours("6b") #verdict("6b"). The control differs from
the standard probe by #ours("7") #verdict("7"). Seen accuracy is
#both("Expanded probe", column: "Seen %") for the expanded probe, and
#both("Random probe", column: "Seen %") for the control. In the published numbers, the control is itself above
the standard probe on B, although the original's text concludes that random labels do harm. @probes-a
and @probes-b show the distributions, and @table-1 sets the means beside the published ones.

#findings("heads") That head is a ridge regression from the embedding to the words of the name.
@heads-table has both heads, with their seen accuracy.

#chart("fig6_probes_holdout_a")[The three probes on holdout A.] <probes-a>
#chart("fig7_probes_holdout_b")[The three probes on holdout B.] <probes-b>

#figure(
  {
    show table: set text(7pt)
    csv-table("table1", 2, align: numbers-right)
  },
  placement: auto,
  caption: [Accuracy in percent, as published and from our runs at each scale. The published averages for
    B are not the plain means of their classes; ours are. #from("04_expanded_vs_random")],
) <table-1>

#results("heads", 1, "04_expanded_vs_random")[
  The same networks under the probe and under our words head, both calibrated as in @trade.
] <heads-table>

== The embedding

The original supports its account with t-SNE maps like those in @tsne, which cannot show whether
words add. Measured as $100 R^2$ against the one-hot network, structured expansion changes
factorisation by #ours("8a") #verdict("8a"), and random expansion by #ours("8b") #verdict("8b"). The
size of the change under mixed labels, less its size under structured expansion, is #ours("8c")
#verdict("8c").

#chart("fig8_tsne_holdout_b", width: 100%)[
  Embeddings on holdout B, for the first seed. Validation images are filled and held-out images
  hollow. At the right is the factorisation of every seed, with means and intervals.
] <tsne>

== Seen against unseen <trade>

Any head can buy holdout accuracy with seen accuracy, by adding a bias to the held-out scores
(@curves). @calibrated therefore compares the heads under one rule, which uses no held-out image:
the bias at which held-out classes spoil 1% of the seen validation images. It also gives the area
under the whole curve. Under that rule the one-hot classifier scores
#both("One-hot", column: "Calibrated holdout %"), against
#both("Mixed", column: "Calibrated holdout %") for mixed labels and
#both("Expanded probe", column: "Calibrated holdout %") for the expanded probe.

#chart("figS5_seen_unseen_curves")[
  The trade as the bias is swept. A line is one run; its marker is at zero bias.
] <curves>

#figure(
  {
    show table: set text(7.6pt)
    csv-table("summary", 2, align: numbers-right)
  },
  caption: [Each head as it predicts, and calibrated. #from("06_claims")],
) <calibrated>

= The claims <verdicts>

We state each claim as a quantity and a threshold. Where the original is qualitative, the threshold
is ours. A claim is _reproduced_ if the 95% interval lies wholly on its side of the threshold, _not
reproduced_ if it lies wholly on the other, and otherwise _undecided_. With fewer than ten seeds we
give no verdict. Rows 3b and 8 get none either: the first is a check of our own, and the others
rest on our own measure of factorisation. The claims differ in weight, so we do not add the verdicts
up.

#findings("verdicts")

#for scale in scales.sorted(key: each => each != facts.scale) {
  figure(claims-table(scale), caption: [The claims on our literal reading at #scale scale, in percent
    or points; for factorisation, $100 R^2$.
    #from("06_claims")])
}

#figure(
  csv-table("choices", 1, columns: (auto, 1fr)),
  caption: [Our choices where the original is silent, and our deviations. None was tuned towards
    the published numbers. #from("06_claims")],
) <choices>

= Past the paper: a more reliable recipe

We keep the network and the flat names, use no augmentation, and train for as long as the one-hot
network. Four things change. The targets fall by one factor for each word that differs,

$ tilde(y)_i prop exp(-t |W_i triangle.t W_j|), $

with $t$ such that the true class keeps 0.8, so their logarithms are sums over words. The optimiser
is AdamW with a weight decay of 0.5 and one cycle up to a learning rate of 0.01. Every image, in
training and in testing, is faded to a twentieth of its difference from grey. That map is invertible,
but makes shapes cheapest to find by brightness; it builds in the knowledge that colour is a factor.
The last layer is a ridge regression from the embedding to the words of the name, calibrated as
above. Only this last step uses the words more directly than the original does.

A and B are development holdouts, and may flatter the recipe. We fixed a first version on them,
without fading, using a seed that we do not report. We then developed fading on B, on one hard pair
(blue-circle with blue-rectangle) and on smaller grids. Our goal was a mean of 97% on held-out
classes, at 98% on seen ones, for at most a quarter of the expanded method's training.
#findings("reliable") @reliable-seeds and @reliable-table also show the field's baseline, VisProd [2],
which has one softmax for each factor.

#chart("fig10_reliable")[Calibrated accuracy on each held-out class. A marker is one seed.] <reliable-seeds>
#results("reliable", 2, "07_reliable", labels: 3)[
  Our recipe beside the original's methods, under the same calibration.
] <reliable-table>

== All 66 pairs

Only after fixing the recipe did we train on the other pairs that can be held out (@pairs-map).
#findings("pairs") The pairs share their seed, so the intervals leave out its luck. @pairs-table sets apart those that share no class
with a development pair.
In the shipped runs, the standard probe seldom names a held-out rectangle, and neither A nor B holds
one out. The first recipe fails where both classes have one colour, which is then seen on a single
shape; yellow, the brightest, is the exception.

#chart("fig11_pairs", width: 100%)[
  Accuracy on the row's class, when the column's class is held out too.
] <pairs-map>
#results("pairs", 1, "07_reliable")[The mean over pairs, with one seed each.] <pairs-table>

== What each ingredient gives

@ingredients takes out one ingredient at a time. #findings("ingredients")

In the shipped runs, two ingredients do the work: soft targets and fading. Once the colour is faded,
neither our optimiser nor the word head adds anything that five seeds can show, and mixed targets
are not clearly worse than ours. So the recipe need not use the words more directly than the
original does. VisProd, which does, is a strong baseline on A and B, but it too needs help on the
hard pair.

#results("ingredients", 1, "07_reliable")[
  The recipe with one change. Changes are in points from the baseline.
] <ingredients>

= Why it works: further controls

Each control changes one thing in one of the original's methods (@controls-chart, @controls-table).
The original's methods have more seeds than the controls, and the text compares means over all of them.

*Structure, or any mass on the held-out class?* Two controls give the true class the share that
mixed labels give it, and spread the rest uniformly, or by the similarity of shuffled names. A third
counts words instead of letters. #findings("controls_labels")

In the shipped runs it is structure: mass on the wrong relatives reveals next to nothing, and no bias rescues it. Counting words is better than counting letters on B, and no worse on A. The gap between
the classes does not shrink with equal words, so letter counts do not seem to cause it.

*False labels, or longer training?* Expanded networks take about five times the steps of standard
ones. Two controls keep their rows and epochs: one gives every copy its true label, and one gives
every row the soft target that the copies average to. #findings("controls_copies")

In the shipped runs, the false labels harm the probe. The same long training without them names more
held-out images, for a few points of seen accuracy. Their expected soft target may do better than the
copies too, but that is not established: the five seeds of the controls happen to be poor ones for
false copies, so the paired changes overstate every gain here.

*Unstated choices.* #findings("controls_unstated")

In the shipped runs, the background and the embedding's activation move results by as much as the
original's methods differ. An activated embedding weakens the standard probe, which is one way in
which the original's could be weaker than ours.

#chart("fig12_controls", width: 100%)[
  The controls. In each panel, the grey row is the original's method.
] <controls-chart>
#results("controls", 1, "08_controls")[
  The controls, as each head predicts. Changes are in points from the group's baseline.
] <controls-table>

= The original's limits and next steps

The original tests twelve classes, one network and a linear classifier. It proposes other
architectures, distortion that changes over time, and nested rounds of induction. We give each one
compact, untuned experiment; with so few seeds they are leads, not verdicts. #findings("limits")
Those classes have three words (colour, fill and shape) and half the usual images (@classes).

In the shipped runs the effect survives, but falls steeply as more is held out, and our recipe is
far from the near-perfect scores that it has on twelve classes. Its seen accuracy is lower too, mostly
because of its word head: the layer that was trained with the same network keeps far more of it. With three quarters held out, any two words of a seen class fix the third, and
every method fails.

#chart("fig13_classes", width: 85%)[A growing share of 48 classes held out.] <classes>

@next-steps has the rest, on holdout B. The backbones are our CNN at twice the width, a ResNet of two
stages and a ViT of three layers. A deep head has one hidden layer. The second round trains two more
layers on the frozen expanded embedding, with new false copies, and probes them. Staged targets
switch half-way. The trigram similarity sees names without delimiters.

In the shipped runs, width helps mixed labels, and our recipe carries over to both convolutional
networks. The ViT does not learn even the seen classes in this time, so its rows say little about
composition. A deep classifier may help mixed labels, but three shipped seeds cannot show it. A deep
probe restores seen accuracy, with no clear gain on held-out classes. A second round does not
improve on the first. Mixed labels do better after a one-hot start in the shipped runs, which fits
the probe's success. Ending on one-hot labels nearly silences the held-out outputs, though the curve
area stays. Trigrams do about as well as words.

#results("limits", 0, "09_limits", labels: 1)[
  Holdout B, with every head calibrated. Changes are in points from the group's baseline.
] <next-steps>

= Real photographs

We use 4,401 of Tom White's photographs of SET cards [3], whose names give a number, a colour, a
shading and a shape. Colour and shape alone make 9 classes, each held out once. All four words make
81, of which we hold out 27. The files form two separate groups: one trains and calibrates, and all
scores are on the other. Validation images are shown under slightly varied light, for every method. We chose
that on two development holdouts, red-oval with green-diamond and 27 other cards. Those trials were scored
on the second group too, so seen accuracy is not untouched by our choices. Our recipe keeps its fading unless validation is more than 1% better without.

@cards-chart and @cards-table show the results. #findings("cards")

In the shipped runs, the effect survives on photographs. With 9 classes, mixed labels name most
held-out cards, and false copies do worse than the standard probe. With 81, false copies do better
than it, as the original claims. But there all of the original's probes lose much of their seen accuracy,
probably since the true class keeps little of its target. Fading does harm here, and validation nearly
always notices. We aimed at 95% held out with 98% seen, and miss the second on 81 classes, where the curve area shows room for a better bias.

#chart("fig14_cards", width: 100%)[Accuracy on the cards, with every head calibrated alike.] <cards-chart>
#results("cards", 1, "10_cards")[
  The cards, with every head calibrated. A seed's score on 9 classes is the mean of its nine runs.
] <cards-table>

= Other readings of the original <readings>

A _reading_ is one choice of six settings that the original leaves open: what follows the last
convolution, the background, the palette, the number of images, the loss that the scheduler follows,
and whether batch norm stays frozen while the probe trains. We fixed a design before running any.
Twelve rows vary the first five settings evenly, and each is scored with both kinds of probe. Every
seed draws its own images. Only the six rows with 400 images a class have run, so this study does not
yet settle the original's main claim.

== Which reading is closest?

We trained only mixed labels and the standard probe, and ranked the readings by their mean distance
from the eight published accuracies of those two methods (@screen-table, @screen-chart). That
ranking looks at held-out images, so it is an oracle's, and its winner is chosen by fit.
#findings("screen")

In the shipped runs, no row comes close to the paper. The two nearest have a white background and a
ReLU, and like the paper they find blue-triangle the hardest class. Mixed labels do better in all
the white rows than in the black ones. With three seeds, the order of neighbouring rows is
uncertain.

#chart("fig15_readings", width: 100%)[
  The published accuracies, beside our literal reading and the closest row of the screen. The paper
  gives no seen accuracy; ours is in @table-1 and @screen-table.
] <screen-chart>
#results("screen", 0, "11_readings", labels: 7)[
  Every screened reading, closest first. The last two columns give mean accuracy in percent on
  blue-triangle, green-circle, red-circle and yellow-triangle, with seen accuracy in parentheses.
] <screen-table>

== When does expansion help?

@effect-chart and @effect-table set the gain from false copies against how good the standard network
already is. So far they hold only the literal reading, at its two scales.

In the shipped runs, the answer depends on the head. Read by the probe, false copies never clearly
help on these shapes, and they do most harm where the standard network is best. Read by the words
head, the same networks gain from them, clearly so in three of four cases.

#chart("fig16_expansion", width: 100%)[
  What false copies add, against how good the standard network already is.
] <effect-chart>
#results("expansion", 2, "11_readings", labels: 3)[
  Holdout and seen accuracy in percent, and the paired change in points.
] <effect-table>

== What happens during expanded training?

False copies give the loss two floors. A network that knows only an image's class can do no better
than the first. To go lower it must memorise which images got which false labels, and once it has
memorised them all it reaches the second. We stop training at several points and probe the network
(@memorising). For comparison, one-hot training takes the same steps on the same rows. A last control
draws new false copies for every epoch, so that there is nothing to memorise. #findings("redrawn")

In the shipped runs, the loss on fixed copies falls well below the first floor, so the network
memorises many of its false labels. Redrawn copies prevent that, and both heads then do better. So
memorising seems to be part of why false copies disappoint here.

#chart("fig17_memorising", width: 100%)[Expanded training on the literal reading and holdout B.] <memorising>
#results("redrawn", 1, "11_readings")[The end of that training, with both heads calibrated.]

= One method for real images

Fading colour suits our shapes and harms photographs, so we built a method without it, called
_factored_. It uses the words of a name directly. One small network sees only an image's edges, and
another only patches of its colours. Each scores every word, a class scores the sum of its words, and
the targets are additive. As in compositional risk minimisation (CRM) [4], unseen classes are left out of
the softmax. Validation images then decide from which view each factor is read. The chosen scores are
modelled as Gaussians whose means are sums over words. Last, unseen classes get a bias [5] that lets each
win wrongly a little more often than a seen class does on validation.

We test it on product photographs (28 classes, 64 pixels), playing cards (52 classes, 64 pixels) and
printed letters (136 classes, 32 pixels), each with a quarter of its classes held out. We developed the
method on other holdouts of the same images, and drew these by a rule fixed beforehand. We add the 48 shapes
and the 81 SET cards at small scale. #findings("factored")

In the shipped runs, our method nearly solves the shapes and the SET cards, but misnames many goods,
letters and playing cards. On the goods, its lead over CRM is too small for three seeds to show. At
their best biases, VisProd and separate encoders come close too. Our bias rule suits those two
badly, and no rival was tuned, while our method was developed on these images. Its scores are also
further from true probabilities than CRM's. The ceiling of training on every class, and the rivals
on the other tasks, have not been run.

#chart("fig18_factored", width: 100%)[
  H, the harmonic mean of seen and held-out accuracy, with every class weighing the same.
]
#results("rivals", 0, "12_factored", labels: 1)[
  The goods, with the same encoder and training for all. Means of three seeds, in percent.
]
#results("factored", 0, "12_factored", labels: 1)[Our method on each task, likewise.]

= Limits

A verdict here concerns our literal reading at the stated scale. Other readings and the other scale
give other results, so a claim that we do not reproduce may still hold for the author's code.

Outside @readings, all seeds share one data set, so the intervals leave out the luck of the data. They are not widened
for the number of tests, and they are approximate where accuracies pile up at zero or one hundred.

Our further studies are at small scale, and the original's own methods behave differently at the two
scales. Their shapes are easy and their colours pure; the cards are flat and centred, and a seen
class is the same physical card in both groups.

Our factorisation measure is Euclidean, and weighs the directions of an embedding by their variance.
A linear probe can reweigh them. An embedding may therefore score low and still serve a probe well.
Claim 8 tests this one reading of "factorised", which the original does not define.

The author goes on to conjecture that language shapes human cognition in the same way, by laying a
combinatorial and partly misleading signal over perception. Neither the original experiments nor ours test
that conjecture.

= Checking this report

Every result above is computed from run records that ship with the code. `make paper` rebuilds the
figures, tables and this document from them, `python -m ci_lib verify` retrains runs picked at random
and compares, and `python -m ci_lib sweep --scale paper` completes the original's 80 seeds.

#heading(numbering: none)[References]

[1] Aleksandr Abramov. Complexity Induction: Compositional Generalization via Structured Label
Distortion. #link("https://arxiv.org/abs/2608.21464")[arXiv:2608.21464v1], 2026.

[2] Ishan Misra, Abhinav Gupta and Martial Hebert. From Red Wine to Red Tomato: Composition with
Context. CVPR, 2017.

[3] Tom White. set-game. #link("https://github.com/tomwhite/set-game")[github.com/tomwhite/set-game],
Apache-2.0.

[4] Divyat Mahajan, Mohammad Pezeshki, Charles Arnal, Ioannis Mitliagkas, Kartik Ahuja and Pascal Vincent.
Compositional Risk Minimization. #link("https://arxiv.org/abs/2410.06303")[arXiv:2410.06303].

[5] Wei-Lun Chao, Soravit Changpinyo, Boqing Gong and Fei Sha. An Empirical Study and Analysis of
Generalized Zero-Shot Learning for Object Recognition in the Wild. ECCV, 2016.
