#import "data.typ": *

#let title = "[Re] Complexity Induction: Compositional Generalization via Structured Label Distortion"
#set document(title: title, date: none)
#set page(paper: "a4", margin: (x: 2.4cm, y: 2.4cm), numbering: "1")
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
#counter(figure.where(kind: table)).update(1)  // Table I is the paper's, in the appendix

#align(center)[
  #par(justify: false, text(16pt, weight: "bold", title))
  A replication report, built from its own run records
  #if facts.scale == "smoke" { par(text(red, strong[Smoke test: no number here is a result.])) }
  #context if query(<unconfirmed>).len() > 0 {
    par(text(red)[The text was written for the shipped runs. These runs do not confirm the sentences in red.])
  }
]

#pad(x: 1cm)[
  *Abstract.* Can a network name a red circle if it has seen red things and circles, but never both
  at once? Abramov reports that a plain network can, if its training labels are blurred between
  classes with similar names. We rebuilt that study from its text.
  #found("short_labels", "short_copies", "short_readings", "short_recipe", "short_real")
  Every number here is computed from stored runs that anyone can repeat.
]

#chart("overview")

= Introduction

An ordinary classifier has one output for each class. If a class has no training images, all that
its output ever learns is to stay silent. Yet a red circle is plainly related to a red triangle and
to a blue circle, and a person who knows those two needs no picture of it. This matters wherever
classes are combinations, such as the colour and kind of a product. There are too many combinations
to photograph them all.

The usual remedy builds the parts into the model, for instance with one output for each colour and
one for each shape. Abramov @abramov leaves the model alone and changes only the labels, an idea
called _complexity induction_. The paper makes two claims. Soft labels teach the last layer to
use structure that the network already has. Adding falsely labelled copies of images then improves
that structure. If both hold, a few lines of code give any classifier a new ability.

This report tests those claims, asks when and why they hold, and then tries the idea on real images.
We could not read the author's code
(#link("https://github.com/avabr/complexity-induction")[github.com/avabr/complexity-induction]), so we
worked from the text alone. Throughout, "the paper" means Abramov's. Its Figures 1 to 8 and Table I are
redrawn from our runs in @redrawn under their own numbers, so ours start at Figure 9 and Table II.

= The task and the paper's methods

Each image shows one of three shapes in one of four colours (@samples). Two of the twelve classes
are _held out_, which means that the network has an output for them but never trains on their
images. The other ten are _seen_. The paper tries two such pairs. Holdout A is red circles and yellow
triangles, and holdout B is green circles and blue triangles. The network is a small convolutional
one (@architecture). It turns an image into 64 numbers, its _embedding_, and a last layer turns those
into a score for each class. We call any such last layer a _head_.

Everything rests on one measure of how alike two names are. With $W_a$ the words of the name $a$, and
$|w|$ the number of letters in a word,

$ S(a, b) = (sum_(w in W_a inter W_b) |w|) / (sum_(w in W_a union W_b) |w|). $

*Mixed labels.* Ordinary, _one-hot_ labels give all their weight to the true class. A mixed label for
class $j$ shares it out in proportion to $S$, and the loss is the usual cross-entropy:

$ y_i = S(c_j, c_i) / (sum_k S(c_j, c_k)), $
$ cal(L) = - sum_i y_i log p_i. $

So every red triangle and every blue circle asks the output for red circles to rise a little. An
image that is both red and round may then lift it above the rest.

*The probe.* Take a trained network, freeze it up to its embedding, and train a new last layer on
mixed labels. On a network that was trained in the ordinary way, this is the _standard probe_.

*False copies.* Labels stay one-hot, but each image of class $j$ is added again under each other seen
class $i$, with probability

$ P(i | j) = 0.2 thin S(c_j, c_i). $

The network trains on this expanded data for four times as long, and is then probed. That is the
_expanded probe_, the paper's best method. Its control, the _random probe_, draws the false classes
at random.

= How we measure

Any network can name more held-out images by guessing their classes more often, and the seen classes
then pay for it. So we always give seen accuracy too. Where heads differ in how boldly they guess, we
_calibrate_ them alike: we raise the held-out scores until they spoil 1% of the seen validation
images. No held-out image takes part in training, in choosing a checkpoint or in calibration. The few
numbers that do look at one are marked _oracle_.

We work at two scales. _Paper scale_ follows the paper, with images of 64 pixels. _Small scale_ halves
the image side and shortens training, and our further studies use it. Each figure states its scale and
its number of seeds. Brackets hold 95% intervals over seeds, and fewer than five seeds are listed
instead.

The paper does not state its background, its colours, its number of images or what follows its last
convolution. We call one choice of all such settings a _reading_. Our _literal reading_ adds as little
as it can to the text (@choices), and was not tuned towards the published numbers.

= Findings

== Soft labels reveal combinations that were never seen

The paper's first claim holds (@reproduction, @headline). #found("mixed", "luck")

#found("probe")

#found("blue_triangle")

Could any softening of the labels do the same? We ran the controls that the paper lacks (@controls).
#found("names", "bias")

#chart("fig9_reproduction") <reproduction>
#results("headline", keys: 0, labels: 1, size: 8.5pt, found("scope")) <headline>

== False copies help one head and harm another

#found("structure", "expansion")

#found("true_copies", "redrawn") @memorising follows this through training.

The probe is only one way to read an embedding. Our _words head_ is another: it predicts the words of
the name by linear regression, and answers with the nearest name (@heads). #found("heads")
The network with false copies also trains for longer, which may explain part of this gain (@helps).

#chart("fig10_heads", width: 92%) <heads>

#found("factorisation")

== Settings that the paper leaves open move the results

Our standard probe is much stronger than the paper's, which leaves false copies little room to help.
So we asked how much depends on our reading. #found("unstated")

We then varied the open settings together, in a design that we fixed beforehand (@settings).
#found("settings")

We also ranked the readings by their distance from the published numbers (@readings). That ranking is
an oracle's. #found("readings", "finalists")

#chart("fig11_readings") <readings>

== On some readings, false copies do help the probe <helps>

The paper does not say whether anything follows its last convolution. Our literal reading has nothing
there, but a ReLU, which sets negative values to zero, is just as usual. We trained with and without
false copies on six rows of the design (@expansion, @endings). #found("relu")

#found("longer")

#found("relu_words")

#found("no_relu")

#found("causes") @causes has those runs.

These runs are all at small scale, and the two scales can differ widely. So our design also tests the
closest reading at paper scale, on ten fresh seeds, against eight published numbers that did not choose it
(@readings, @prediction). #found("prediction")

#found("closest")

#found("closest_random")

#found("closest_longer")

#found("same_end")

*So the paper's main claim fails on one reading and holds on another, both at the paper's own scale.
Neither reading gives the paper's numbers.*

== A cheaper recipe solves the twelve shapes, but not forty-eight

Our recipe, called _reliable_, keeps the paper's network and needs no false copies. Its targets fall
by one factor for each word in which two names differ. It also fades every image most of the way to
grey. No information is lost, but shapes become easiest to find by brightness, which works in every
colour. This builds in something that the paper does not use, namely that colour is one of the parts.
@recipe has the details.

#found("reliable") We developed it on A, B and one more pair, so we then tested it on all the others
(@pairs). #found("pairs")

#chart("fig12_pairs") <pairs>

#found("unfaded")

#found("classes")

== On real images, it pays to use the words directly <real>

Fading harms photographs, where colours are close and the light changes. So we built a method without
it, called _factored_, which gives up the paper's rule that the model never sees the parts of a name.
One small network sees only an image's edges, and another only its colours. Each scores every word,
and a class scores the sum of its words. Unseen classes are left out of the loss, so the network never
learns that they are absent. Validation images then decide which network to trust for each part of
the name, and how much to favour the unseen classes.

We test it on photographs of goods, on playing cards and on printed letters, each with a quarter of
its classes held out (@benchmark). We developed it on other holdouts of the same images. Its rivals
get the same main network and training, and @real-details says how they were tuned. Our measure is H, the
harmonic mean of seen and held-out accuracy, which is high only if both are.

#found("rivals", "easy")

#found("ceiling")

#chart("fig13_real_images") <benchmark>

#found("ablation")

#found("pretrained")

= Related work

Naming unseen combinations of known parts is called compositional zero-shot learning, and Munir et al.
@munir survey it. Its simplest baseline, VisProd @misra, multiplies the outputs of one classifier for
each part. Karthik et al. @karthik strengthen it by giving the parts separate
networks. CRM @mahajan trains sums of word scores on the seen
classes and then works out a bias for the unseen ones. Our method takes its loss from there. Large
pretrained models offer two more routes: a head on frozen features such as those of DINOv2 @oquab, or
a written prompt for each class, as with SigLIP @zhai.

Adding a bias to unseen classes is known as calibrated stacking. It comes from Chao et al. @chao, as
does the area under the curve of seen against unseen accuracy. Purushwalkam et al. @purushwalkam
brought both to combinations.

The paper's distortions have relatives too. Label smoothing @szegedy spreads weight over all classes
alike, and Bertinetto et al. @bertinetto spread it by distance in a hierarchy, much as our recipe does
by words. DisturbLabel @xie draws new false labels at each step to regularise a network, whereas fixed
false labels can simply be memorised @zhang. All of these aim at classes that have images. What is
new in the paper is to let soft labels reach a class that has none.

= Discussion

*What should a practitioner do?* If you already have a trained classifier, and its class names are made
of shared words, try the probe first. It takes seconds and needs no new images, but check what it
costs your seen classes. If the probe does badly, as it may after a ReLU, try the words head before
false copies, which take five times the training.

If you are free to design the model, use the words directly. Score a class as the sum of its words,
and set the unseen classes' bias on validation images. If your classes are everyday things with everyday
names, try a prompted model such as SigLIP before you train anything. Whatever you choose, hold out several different sets of
combinations to test it, because one easy pair can flatter a method.

*What this does not show.* We have fewer seeds than the paper, and most of our further studies are at
small scale, where its methods behave differently. On the literal reading all seeds share one data
set, so the intervals leave out the luck of the data. They are not widened for the number of tests,
and are approximate where accuracy piles up at zero or one hundred. Our real images show single,
centred objects, and we developed our own method on them for much longer than we tuned its rivals.
We did not test words that change their meaning in company, as in "hot dog".

The author goes on to conjecture that language shapes human thought in the same way, by laying a
partly misleading signal over perception. Neither the paper's experiments nor ours test that.

*Conclusion.* Labels alone can teach a plain network to name what it never saw, and that part of the
paper stands. Whether false copies add to it depends on the head, and on details that the paper does not give.

*Checking this report.* `make paper` rebuilds every figure, table and number from the run records that
ship with the code. Each conclusion is written in a notebook beside a check on those records, and the
build stops if the check fails. `python -m ci_lib verify` retrains runs picked at random and compares.

#{
  set text(8pt)
  set par(spacing: 0.65em)
  include "references.typ"
}
#set page(margin: (x: 1.9cm, y: 2cm))
#counter(heading).update(0)
#set heading(numbering: "A.1", supplement: [Appendix])
#include "appendix.typ"
