# The course's targets. The including Makefile sets ROUTELINGS, and SETUP if something must be built first.
# Q="some text" runs your own query; ARGS="--explain" passes options on.

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := app
.PHONY: app check list doctor demo eval bench log help FORCE

# Passed through the environment, so that neither make nor the shell expands the text.
override Q := $(value Q)
export Q

app: $(SETUP)
	@$(ROUTELINGS) $(ARGS)

check list doctor bench log: $(SETUP)
	@$(ROUTELINGS) $@ $(ARGS)

demo: $(SETUP)
	@$(ROUTELINGS) play $(ARGS)

eval: $(SETUP)
	@$(ROUTELINGS) eval $(ARGS)

# "p2" becomes "run p2", and "p2-hint" becomes "hint p2".
subcommand = $(word 2,$(subst -, ,$@))
is_run = $(if $(filter-out finish,$(subcommand)),,yes)
p%: $(SETUP) FORCE
	@$(ROUTELINGS) $(if $(is_run),run,$(subcommand)) $(word 1,$(subst -, ,$@)) $(if $(filter finish,$(subcommand)),--finish) \
		$(if $(and $(is_run),$(Q)),--query="$$Q") $(ARGS)

help::
	@echo 'make              open the app'
	@echo 'make p2           your file beside the reference, then the checklist (make list shows them all)'
	@echo 'make p2 Q="..."   the same, on your own query'
	@echo 'make p2-lesson    read the lesson'
	@echo 'make p2-check     the checklist alone (make check: every challenge)'
	@echo 'make p2-watch     check on every save'
	@echo 'make p2-hint      the next hint'
	@echo 'make p2-eval      score its routes on labelled cases'
	@echo 'make p2-finish    run the reference alone'
	@echo 'make p2-diff      your source against the reference'
	@echo 'make p2-reset     start over, with a backup'
	@echo 'make list         your progress'
	@echo 'make doctor       diagnose the setup and suggest fixes'
	@echo 'make demo         the playground, with the support desk and its tickets'
	@echo 'make eval         score the routes of the support desk'
	@echo 'make bench        compare one generalist with routing'
	@echo 'make log          logged routing decisions'
