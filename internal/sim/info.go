package sim

import "strings"

// resolved applies what SGLang changes without failing.
func (s settings) resolved() settings {
	if s.attention == "flashmla" {
		s.pageSize = 64
	}
	s.fusion = s.fusion && !s.noFusion
	return s
}

// info is the answer to /server_info: the arguments as resolved, by their names in Python.
func (s *settings) info() object {
	info := object{
		"version": version, "max_total_num_tokens": s.kvTokens(),
		"internal_states": []object{{"effective_max_running_requests_per_dp": s.maxRunning}},
	}
	for name, target := range s.flags() {
		if c, ok := target.(choice); ok {
			target = c.value
		}
		if text, ok := target.(*string); ok && *text == "" {
			target = nil
		}
		info[strings.ReplaceAll(name, "-", "_")] = target
	}
	for _, alias := range []string{"help", "model", "tensor_parallel_size", "cuda_graph_max_bs"} {
		delete(info, alias)
	}
	return info
}
