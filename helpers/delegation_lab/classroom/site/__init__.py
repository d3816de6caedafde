"""The course as static pages, which need no server.

`building` runs each lesson, with `stand_ins` in place of the widgets. The browser's side is in views/front/site/.
"""
