#bibliography(title: [References], style: "ieee", bytes(
```bib
@misc{abramov, author={Aleksandr Abramov}, year=2026, url={https://arxiv.org/abs/2608.21464},
  title={Complexity Induction: Compositional Generalization via Structured Label Distortion}}
@misc{munir, author={A. Munir and F. Z. Qureshi and M. Ali and M. H. Khan}, year=2025,
  title={Compositional Zero-Shot Learning: A Survey}, url={https://arxiv.org/abs/2510.11106}}
@inproceedings{misra, author={Ishan Misra and Abhinav Gupta and Martial Hebert}, booktitle={CVPR}, year=2017,
  title={From Red Wine to Red Tomato: Composition with Context}}
@inproceedings{karthik, author={Shyamgopal Karthik and Massimiliano Mancini and Zeynep Akata}, booktitle={CVPR}, year=2022,
  title={{KG-SP}: Knowledge Guided Simple Primitives for Open World Compositional Zero-Shot Learning}}
@misc{mahajan, year=2024, title={Compositional Risk Minimization}, url={https://arxiv.org/abs/2410.06303},
  author={Divyat Mahajan and Mohammad Pezeshki and Charles Arnal and Ioannis Mitliagkas and Kartik Ahuja and Pascal Vincent}}
@misc{oquab, author={{M. Oquab et al.}}, year=2023, url={https://arxiv.org/abs/2304.07193},
  title={{DINOv2}: Learning Robust Visual Features without Supervision}}
@inproceedings{zhai, author={Xiaohua Zhai and Basil Mustafa and Alexander Kolesnikov and Lucas Beyer}, booktitle={ICCV}, year=2023,
  title={Sigmoid Loss for Language Image Pre-Training}}
@inproceedings{chao, author={Wei-Lun Chao and Soravit Changpinyo and Boqing Gong and Fei Sha}, booktitle={ECCV}, year=2016,
  title={An Empirical Study and Analysis of Generalized Zero-Shot Learning for Object Recognition in the Wild}}
@inproceedings{purushwalkam, author={Senthil Purushwalkam and Maximilian Nickel and Abhinav Gupta and Marc'Aurelio Ranzato},
  booktitle={ICCV}, year=2019, title={Task-Driven Modular Networks for Zero-Shot Compositional Learning}}
@inproceedings{szegedy, author={Christian Szegedy and Vincent Vanhoucke and Sergey Ioffe and Jonathon Shlens and Zbigniew Wojna},
  booktitle={CVPR}, year=2016, title={Rethinking the {Inception} Architecture for Computer Vision}}
@inproceedings{bertinetto, author={Luca Bertinetto and Romain Mueller and Konstantinos Tertikas and Sina Samangooei and Nicholas A. Lord},
  booktitle={CVPR}, year=2020, title={Making Better Mistakes: Leveraging Class Hierarchies with Deep Networks}}
@inproceedings{xie, author={Lingxi Xie and Jingdong Wang and Zhen Wei and Meng Wang and Qi Tian}, booktitle={CVPR}, year=2016,
  title={{DisturbLabel}: Regularizing {CNN} on the Loss Layer}}
@inproceedings{zhang, author={C. Zhang and S. Bengio and M. Hardt and B. Recht and O. Vinyals}, booktitle={ICLR}, year=2017,
  title={Understanding Deep Learning Requires Rethinking Generalization}}
@misc{white, author={Tom White}, title={set-game: photographs of {SET} cards, {Apache-2.0}}, url={https://github.com/tomwhite/set-game}}
```.text))
