# Such a server starts well and never answers us, so it would cost the whole start-up timeout.

- id: not-plain-http
  engines: [sglang, vllm]
  settings: [uds, ssl-certfile]
  when: uds != nil || ssl_certfile != nil
  reason: Trials reach the server by plain HTTP on a port of loopback. Take this flag out, and add it again when you deploy
  source: entrypoints/launchers/launcher.py in vLLM 0.32
