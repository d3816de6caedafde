# The course from conda-forge, with a CPU-only PyTorch. Binder builds this file, then runs postBuild.
name: delegation-lab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.13.0
  - torchvision=0.28.0=cpu*
  - numpy=2.1.3
  - jupyterlab=4.6.4
  - ipykernel=7.4.0
  - ipywidgets=8.1.9
  - matplotlib-base=3.11.2
  - pandas=3.0.6
  - nbval=0.11.0
  - nbconvert-core=7.17.2
  - pytest=9.1.1
  - pillow=12.3.0
  - scikit-image=0.26.0
  - scikit-learn=1.9.1
  - scipy=1.17.1
  - tqdm=4.70.1
  - filelock=4.2.0
  - msgspec=0.21.1
  - platformdirs=4.13.0
  - safetensors=0.8.0
  - huggingface_hub=1.32.0
  - packaging=26.3
  - tabulate=0.10.0
  - anywidget=0.11.0
  - jinja2=3.1.6
  - markupsafe=3.0.4
  - lazy-loader=0.6
  - pyyaml=6.0.3
  - ruamel.yaml.clib=0.2.15
  - pip
  # conda-forge has no build of the Arm toolchain. The compiler and emulator are the same here as with pip.
  - pip:
      - executorch==1.5.1
      - ethos-u-vela==5.1.0
      - ml_dtypes==0.5.1
      - tosa-tools==2026.5.0
      - torchao==0.18.0
      - ziglang==0.17.1
      - unicorn==2.1.4
      - pyelftools==0.33
