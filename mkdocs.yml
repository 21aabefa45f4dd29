site_name: pgmemory
use_directory_urls: false
strict: true
theme: {name: readthedocs, highlightjs: false, prev_next_buttons_location: none}
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
            merge_init_into_class: false
            show_if_no_docstring: true
            members_order: source
            filters: ["!^_", "!^model_(config|post_init)$"]
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
nav:
  - index.md
  - tutorial.md
  - concepts.md
  - How-to:
      - how-to/web-app.md
      - how-to/support-assistant.md
      - how-to/agent-loop.md
      - how-to/team.md
      - how-to/coding-agent.md
      - how-to/learning.md
      - how-to/sqlalchemy.md
      - how-to/other-languages.md
      - how-to/testing.md
      - how-to/why.md
      - how-to/dashboard.md
      - how-to/analytics.md
      - how-to/import.md
      - how-to/deleting.md
      - how-to/change-model.md
      - how-to/production.md
  - Frameworks:
      - integrations/metagpt.md
      - integrations/agent-framework.md
      - integrations/openai-agents.md
      - integrations/langgraph.md
      - integrations/pydantic-ai.md
      - integrations/adk.md
      - integrations/anthropic.md
      - integrations/mcp.md
  - troubleshooting.md
  - Reference:
      - reference/python.md
      - reference/sql.md
      - reference/http.md
      - reference/cli.md
      - reference/settings.md
      - reference/messages.md
      - reference/transcripts.md
      - reference/owners.md
      - reference/search.md
      - reference/recall.md
      - reference/facts.md
      - reference/queues.md
      - reference/providers.md
      - reference/learners.md
      - reference/memory.md
      - reference/upkeep.md
      - reference/embedders.md
      - reference/files.md
      - reference/export.md
      - reference/embedded-server.md
      - reference/postgresql.md
      - reference/citus.md
      - reference/support.md
  - Benchmarks:
      - benchmarks/speed.md
      - benchmarks/recall.md
  - Project:
      - CHANGELOG.md
      - developing.md
