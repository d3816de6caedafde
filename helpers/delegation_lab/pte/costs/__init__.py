"""What the CPU's steps cost, from measurements of ExecuTorch's own kernels. docs/estimates.md has the method.

`formulas` counts the work in a step, `kernels` says which formula and which measurements serve each operator, and
`pricing` applies them to a whole program. scripts/fit_costs.py writes fitted.json from the folder measurements/.
"""
