target_sources(devbroker_cli PRIVATE
  completion.cc completion_command.cc diagnosis.cc doctor_command.cc finding.cc pane.cc pci_cards.cc
  socket_diagnosis.cc syntax.cc terminal.cc top_command.cc top_frame.cc usage_command.cc
  usage_report.cc)
