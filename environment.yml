name: complexity-induction
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13  # the newest on which we could install conda-forge's PyTorch
  - pytorch-cpu>=2.11
  - jupyterlab
  - pip
  - pip:
      - --editable .
