package diagnose

// signatures are tried in order on each line, and the first that matches names it.
// Each has a fixture, testdata/ID.log.
var signatures = []signature{
	// Hardware and drivers.
	{
		id: "xid", class: Hardware, weight: root, lasting: true,
		match: anyOf(
			`NVRM: Xid \([^)]*\): (8|48|6[1-4]|7[49]|9[245]|109|119|120|140|154)\b`,
			`fallen off the bus|GPU is lost`,
		),
		advice: "The driver reported a GPU fault. Read dmesg and nvidia-smi -q; the GPU may need a reset.",
	},
	{
		id: "ecc", class: Hardware, weight: root, lasting: true,
		match: anyOf(
			`uncorrectable (ECC|NVLink) error`,
			`P2P is disabled between NVLINK connected GPUs`,
		),
		advice: "A GPU's memory or link is faulty. Check nvidia-smi -q and take the host out of use.",
	},
	{
		id: "driver", class: Hardware, weight: root,
		match: anyOf(
			`unsupported display driver|Driver/library version mismatch|system not yet initialized`,
			`CUDA driver initialization failed|CUDA unknown error|Found no NVIDIA driver`,
			`No CUDA GPUs are available|no CUDA-capable device is detected`,
		),
		advice: "CUDA cannot reach a GPU. Check nvidia-smi, CUDA_VISIBLE_DEVICES and, with NVSwitch, Fabric Manager.",
	},

	// Memory.
	{
		id: "gpu-busy", class: GPUBusy, weight: root,
		match: anyOf(
			`memory capacity is unbalanced|on startup is less than desired GPU memory utilization`,
			`Error in memory profiling|is/are busy or unavailable|devices are busy or unavailable`,
		),
		advice: "Another process holds GPU memory. Find it with nvidia-smi.",
	},
	{
		id: "kv-cache", class: KVCache, weight: root,
		match: anyOf(
			`Not enough memory\. Please try to increase|leave no GPU memory for the KV cache`,
			`No available memory for the cache blocks`,
		),
		advice: "The weights leave no room for the KV cache. Raise mem-fraction-static or gpu-memory-utilization, or use more GPUs.",
	},
	{
		id: "kv-cache-length", class: KVCache, weight: root,
		match:  anyOf(`To serve at least one request|larger than the (available KV cache memory|maximum number of tokens that can be stored)`),
		advice: "One request of full length does not fit in the KV cache. Lower max-model-len, or raise gpu-memory-utilization.",
	},
	{
		id: "kv-cache-exhausted", class: KVCache, weight: root,
		match:  anyOf(`Error: (Prefill|Decode) out of memory|Error: Out of memory\. Try to lower your batch size`),
		advice: "The KV cache ran out under load. Lower max-running-requests, or raise schedule-conservativeness.",
	},
	{
		id: "cuda-oom", class: OOM, weight: root,
		match: anyOf(
			`(CUDA|HIP) out of memory|CUDA error:? out of memory|Cuda failure (\d+ )?'out of memory'|cudaMalloc failed: out of memory`,
			`Failed to CUDA (calloc|malloc)|CUBLAS_STATUS_ALLOC_FAILED|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|\[CUDA\]: out of memory`,
		),
		advice: "Leave more memory free: lower mem-fraction-static or gpu-memory-utilization, the prefill chunk, or the largest CUDA graph.",
	},
	{
		id: "host-oom", class: HostOOM, weight: root,
		match: anyOf(
			`^MemoryError|std::bad_alloc|\[Errno 12\]|DefaultCPUAllocator: (can't allocate|not enough) memory`,
			`Out of memory: Killed process|node running low on memory|oom[-_]kill event|Not enough host memory`,
			`ggml_\w+: (insufficient memory|failed to allocate buffer)`,
		),
		advice: "The host ran out of memory. Lower the offload or host cache size, or raise the job's memory limit.",
	},
	{
		id: "killed", class: HostOOM, weight: symptom,
		match:  anyOf(`(?i:exit ?code):? -9\b|^Killed$|: line \d+: +\d+ Killed`),
		advice: "A process got SIGKILL, most often for want of host memory. Check dmesg and the job's memory limit.",
	},

	// NCCL. Its own warning says more than the result that the engine raises.
	{
		id: "nccl-no-algorithm", class: NCCLUsage, weight: root, lasting: true,
		match:  anyOf(`[Nn]o algorithm/protocol`),
		advice: "NCCL_ALGO or NCCL_PROTO leaves a collective with no algorithm. Tree serves only AllReduce, so write \"ring;allreduce:tree\".",
	},
	{
		id: "nccl-syntax", class: NCCLUsage, weight: root, lasting: true,
		match:  anyOf(`Unrecognized (element|prefix) token|All entries except the first must have a prefix`),
		advice: "NCCL cannot parse NCCL_ALGO or NCCL_PROTO. Write it without spaces, as in \"ring;allreduce:tree\".",
	},
	{
		id: "nccl-duplicate-gpu", class: NCCLUsage, weight: root, lasting: true,
		match:  anyOf(`Duplicate GPU detected|Multiple Ranks are using the same GPU`),
		advice: "Two ranks share a GPU. Check CUDA_VISIBLE_DEVICES against the parallel sizes.",
	},
	{
		id: "nccl-shm", class: NCCLSystem, weight: root, lasting: true,
		match:  anyOf(`Error while (creating|attaching to) shared memory segment`),
		advice: "/dev/shm is too small. Enlarge it; in a container, with --shm-size or --ipc=host.",
	},
	{
		id: "nccl-infiniband", class: NCCLSystem, weight: root, lasting: true,
		match: anyOf(
			`NET/IB ?: Got completion (from peer|with error)`,
			`Call to ibv_(reg_mr|modify_qp|create_[cq][qp])\w* failed`,
		),
		advice: "An InfiniBand transfer failed. Check the peer's log, the links, NCCL_IB_GID_INDEX and the memlock limit.",
	},
	{
		id: "nccl-nvls", class: NCCLSystem, weight: root, lasting: true,
		match:  anyOf(`Failed to bind NVLink SHARP`),
		advice: "NVLS does not work on this host. Set NCCL_NVLS_ENABLE=0, and check Fabric Manager.",
	},
	{
		id: "nccl-interface", class: NCCLSystem, weight: root, lasting: true,
		match:  anyOf(`no (socket )?interface found|Unable to find (address|interface) for`),
		advice: "No network interface matches. Check NCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME.",
	},
	{
		id: "no-peer-access", class: NCCLSystem, weight: root,
		match:  anyOf(`peer access is not supported between these two devices`),
		advice: "These GPUs cannot reach each other directly. Pass disable-custom-all-reduce, and set NCCL_P2P_DISABLE=1.",
	},
	{
		id: "nccl-invalid-usage", class: NCCLUsage, weight: symptom,
		match:  anyOf(`NCCL error.*invalid (usage|argument)|ncclInvalid(Usage|Argument)`),
		advice: "NCCL rejected a call. Check the NCCL_ variables; NCCL_DEBUG=WARN makes it say why.",
	},
	{
		id: "nccl-peer-gone", class: NCCLSystem, weight: hint,
		match:  anyOf(`remote process exited or there was a network error|ncclRemoteError|Connection closed by remote peer`),
		advice: "Another rank went away, or the network did. Read the logs of the other nodes.",
	},
	{
		id: "nccl-system-error", class: NCCLSystem, weight: symptom,
		match:  anyOf(`NCCL error.*(unhandled (system|cuda) error|internal error)|nccl(System|Internal|UnhandledCuda)Error`),
		advice: "NCCL failed below the engine. NCCL_DEBUG=WARN makes it say why.",
	},

	// Kernels.
	{
		id: "no-kernel", class: Unsupported, weight: root,
		match: anyOf(
			`No supported CUDA architectures found|[Uu]nsupported (gpu )?architecture|no kernel image is available`,
			`not supported in this architecture|does not support multicasting|No valid attention backend found`,
			`not supported (for|on) (the )?current (GPU|device|platform)|requires? (compute capability|SM ?\d+)|only supported on GPUs with`,
		),
		advice: "A chosen backend has no kernel for this GPU. Choose another attention, MoE or all-reduce backend.",
	},
	{
		id: "triton-resources", class: Unsupported, weight: root,
		match:  anyOf(`out of resource: (shared memory|threads|tensor memory)`),
		advice: "A Triton kernel needs more shared memory than this GPU has. Choose another backend, or smaller blocks.",
	},
	{
		id: "cuda-fault", class: CUDAError, weight: root,
		match: anyOf(
			`illegal memory access|illegal instruction was encountered|misaligned address|unspecified launch failure`,
			`device-side assert triggered|thread: \[[\d,]+\] Assertion`,
		),
		advice: "A kernel faulted. Try another backend or no CUDA graphs; CUDA_LAUNCH_BLOCKING=1 shows which kernel.",
	},
	{
		id: "too-few-gpus", class: BadArgs, weight: root,
		match:  anyOf(`larger than the number of available GPUs|invalid device ordinal|required GPUs exceeds`),
		advice: "The parallel sizes ask for more GPUs than are visible. Lower them, or check CUDA_VISIBLE_DEVICES.",
	},
	{
		id: "toolchain", class: Environment, weight: root,
		match: anyOf(
			`Could not find nvcc|Failed to find C compiler|CUDA_HOME .*not set|Python\.h: No such file|No such file or directory: '(ninja|nvcc|gcc)'`,
			`driver on your system is too old|CUDA driver version is insufficient|PTX was compiled with an unsupported toolchain`,
		),
		advice: "The engine needs a compiler or a newer driver on the host. Check CUDA_HOME, PATH and the driver's version.",
	},
	{
		id: "cuda-error", class: CUDAError, weight: symptom,
		match:  anyOf(`(CUDA|Cuda) (error|failure)[: ]|CUBLAS_STATUS_|CUDNN_STATUS_|Triton Error \[CUDA\]`),
		advice: "A CUDA call failed. Try another backend, no CUDA graphs, or disable-custom-all-reduce.",
	},

	// Hangs.
	{
		id: "watchdog", class: Hang, weight: symptom,
		match: anyOf(
			`[Ww]atchdog timeout \(self\.watchdog_timeout=[\d.]+(, self\.soft=False)?\)|RPC call to \w+ timed out`,
			`Watchdog caught collective operation timeout|Engine iteration timed out`,
		),
		advice: "A step never finished, often inside a collective. Try NCCL_P2P_DISABLE=1 with disable-custom-all-reduce, and check the links.",
	},
	{
		id: "rendezvous", class: Hang, weight: symptom,
		match:  anyOf(`Timed out after \d+ seconds waiting for clients|client socket has timed out|DistStoreError: .*[Tt]ime`),
		advice: "Not every rank joined. Check that all nodes started and can reach the head's address.",
	},
	{
		id: "timeout", class: Hang, weight: hint,
		match:  anyOf(`^(\w+\.)*TimeoutError\b`),
		advice: "The engine gave up waiting for one of its processes. Look above for what that one last did.",
	},

	// The host and the model.
	{
		id: "port-in-use", class: PortInUse, weight: root,
		match:  anyOf(`[Aa]ddress already in use|EADDRINUSE|couldn't bind HTTP server socket`),
		advice: "Another process holds a port that the engine needs, perhaps an earlier server.",
	},
	{
		id: "host-limit", class: Environment, weight: root,
		match:  anyOf(`\[Errno (24|28|122)\]|No space left on device|can't start new thread`),
		advice: "The host ran out of disk space, open files or threads. Check df and ulimit -a.",
	},
	{
		id: "model-access", class: ModelLoad, weight: root,
		match:  anyOf(`access (a )?gated repo|GatedRepoError|Access to model \S+ is restricted`),
		advice: "The model is gated. Accept its terms, and list HF_TOKEN under server.secrets.",
	},
	{
		id: "model-missing", class: ModelLoad, weight: root,
		match: anyOf(
			`Invalid repository ID or local directory|Repo id must (be|use)|is not a local folder|RepositoryNotFoundError|LocalEntryNotFoundError`,
			`Can't load (the configuration|tokenizer)|does not appear to have a file named|Cannot find any model weights|couldn't connect to 'https://huggingface`,
			`failed to open GGUF file`,
		),
		advice: "The model was not found. Check its name, or its path on the host.",
	},
	{
		id: "model-unreadable", class: ModelLoad, weight: root,
		match: anyOf(
			`SafetensorError|error loading model|size mismatch for|weights were not initialized from checkpoint`,
			`does not recognize this architecture|Model architectures .* are not supported|has no SGlang implementation|trust_remote_code=True. `,
		),
		advice: "The engine cannot read this model. Check that the files are whole, that the engine is new enough, and trust-remote-code.",
	},
	{
		id: "model-failed", class: ModelLoad, weight: hint,
		match:  anyOf(`failed to load model|exiting due to model loading error`),
		advice: "The model did not load. The lines above this one should say why.",
	},
	{
		id: "import", class: Environment, weight: root,
		match: anyOf(
			`^(ModuleNotFound|Import)Error: |: No module named \S+$|Error while finding module specification`,
			`^OSError: .*(cannot open shared object file|undefined symbol)|error while loading shared libraries|symbol lookup error`,
			`Error: operator \S+ does not exist|Error: '_OpNamespace' `,
		),
		advice: "The engine's installation is incomplete or mismatched. Check server.command and the environment that it runs in.",
	},
	{
		id: "no-command", class: Environment, weight: hint,
		match:  anyOf(`^[\w/.-]+: (line \d+: |\d+: )?(exec: )?\S+: (command )?not found$`),
		advice: "A program is missing. Give server.command a full path, since a remote shell's PATH may be shorter than yours.",
	},

	// Settings. These are the loosest patterns, so they come last.
	{
		id: "bad-flag", class: BadArgs, weight: root,
		match: anyOf(
			`error: (unrecognized arguments|argument \S+|ambiguous option|the following arguments are required)`,
			`^error: (invalid|unknown) argument|^error while handling argument`,
		),
		advice: "The engine rejected a flag. Compare it with the installed version's --help.",
	},
	{
		id: "not-divisible", class: BadArgs, weight: root,
		match:  anyOf(`(must be|is not|not) divisible by|Can't determine cudagraph shapes`),
		advice: "A parallel size, chunk or page does not divide what it must. Choose a divisor.",
	},
	{
		id: "conflict", class: BadArgs, weight: symptom,
		match: anyOf(
			`^(Value|Assertion|NotImplemented)Error: .*((is|are) (not |in)compatible with|is required|(is|are) (not|only) supported|only supports)`,
			`^(Value|Assertion)Error: .*(must be (greater|less|at |one of|positive|between)|(smaller|greater) than (the )?(derived )?max_model_len)`,
			`^(Value error|Assertion failed), |^Input should be |^llama_\w+: .* requires `,
		),
		advice: "The engine rejected a value or a combination. Change it, or exclude it under search.require.",
	},
	{
		id: "validation", class: BadArgs, weight: hint,
		match:  anyOf(`\d+ validation errors? for `),
		advice: "The engine rejected its settings. The lines after this one say which.",
	},

	// Deaths that give no reason.
	{
		id: "native-assertion", class: Unknown, weight: symptom,
		match:  anyOf(`GGML_ASSERT\(|Assertion .* failed\.$`),
		advice: "Native code failed a check. Try the baseline's backends, and report it to the engine's makers.",
	},
	{
		id: "signal", class: Unknown, weight: hint,
		match:  anyOf(`^Fatal Python error: |^terminate called|Segmentation fault|Bus error|Illegal instruction|\(core dumped\)`),
		advice: "Native code crashed. The stack printed near this line may show which library.",
	},
	{
		id: "follow-on", class: Unknown, weight: followOn,
		match: anyOf(
			`Received sigquit|SIGQUIT received|scheduler is dead|died unexpectedly|EngineDeadError|See root cause above|See stack trace`,
			`Connection (reset|closed) by peer|^(EOFError|BrokenPipeError|KeyboardInterrupt|SystemExit)\b|CancelledError|Error: cancelled$`,
			`ChildFailedError|Engine process failed to start|^\w+ (hit an exception|failed to start|encountered a fatal error)`,
		),
		advice: "A process of the engine ended without saying why. Check dmesg, and the logs of any other nodes.",
	},
}
