name: complexity-induction
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14  # conda-forge has no PyTorch for 3.15 yet
  - pytorch-cpu>=2.11
  - jupyterlab
  - pip
  - pip:
      - --editable .
