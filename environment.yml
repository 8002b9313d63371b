name: complexity-induction
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu>=2.11
  - filelock
  - ipykernel
  - ipywidgets
  - jinja2
  - joblib>=1.5
  - jupyterlab
  - jupytext
  - matplotlib-base>=3.10
  - msgspec
  - nbconvert-core
  - numpy>=2.0
  - pandas>=2.2
  - papermill
  - pillow>=11.3
  - psutil
  - safetensors
  - scikit-learn>=1.6
  - scipy
  - seaborn-base
  - tqdm
  - pip
  - pip:
      - --editable .
