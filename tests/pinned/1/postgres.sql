SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.activity (
    worker text NOT NULL COLLATE pg_catalog."C",
    minute bigint NOT NULL,
    records bigint NOT NULL,
    failures bigint NOT NULL
);
CREATE TABLE public.attachments (
    workload bigint NOT NULL,
    revision bigint NOT NULL,
    tensors bytea NOT NULL
);
CREATE TABLE public.changes (
    revision bigint NOT NULL,
    series bigint NOT NULL,
    records bigint NOT NULL,
    failures bigint NOT NULL
);
CREATE TABLE public.contexts (
    id bytea NOT NULL,
    body bytea NOT NULL
);
CREATE TABLE public.head (
    revision bigint NOT NULL,
    last_seq bigint NOT NULL,
    moved bigint NOT NULL
);
CREATE TABLE public.jobs (
    id bigint NOT NULL,
    need bigint NOT NULL,
    workload bigint NOT NULL,
    tuner text NOT NULL,
    variant text NOT NULL,
    name text NOT NULL,
    device text NOT NULL,
    device_folded text NOT NULL,
    toolchain text NOT NULL,
    trials bigint NOT NULL,
    priority bigint NOT NULL,
    resources text NOT NULL,
    attempts bigint NOT NULL,
    state bigint NOT NULL,
    failures bigint NOT NULL,
    worker text NOT NULL,
    lease text NOT NULL,
    lease_request text NOT NULL,
    expire_time double precision NOT NULL,
    create_time double precision NOT NULL,
    update_time double precision NOT NULL,
    error text NOT NULL,
    target text NOT NULL,
    key_json text NOT NULL
);
CREATE TABLE public.misses (
    need bigint NOT NULL,
    workload bigint NOT NULL,
    tuner text NOT NULL,
    variant text NOT NULL,
    name text NOT NULL,
    device text NOT NULL,
    device_folded text NOT NULL,
    toolchain text NOT NULL,
    lookups bigint NOT NULL,
    borrowed bigint NOT NULL,
    last_time double precision NOT NULL,
    target text NOT NULL,
    key_json text NOT NULL
);
CREATE TABLE public.modules (
    workload bigint NOT NULL,
    context bytea NOT NULL,
    name text NOT NULL
);
CREATE TABLE public.moves (
    record bigint NOT NULL,
    until bigint NOT NULL,
    since bigint NOT NULL,
    series bigint NOT NULL
);
CREATE TABLE public.records (
    seq bigint NOT NULL,
    workload bigint NOT NULL,
    config bigint NOT NULL,
    hash bigint NOT NULL,
    series bigint NOT NULL,
    since bigint NOT NULL,
    status bigint NOT NULL,
    cost double precision NOT NULL,
    "time" double precision NOT NULL,
    source bigint NOT NULL,
    line bigint NOT NULL,
    body bytea NOT NULL
);
CREATE TABLE public.retractions (
    revision bigint NOT NULL,
    reason text NOT NULL
);
CREATE TABLE public.series (
    seq bigint NOT NULL,
    workload bigint NOT NULL,
    setup bigint NOT NULL,
    device text NOT NULL COLLATE pg_catalog."C",
    device_folded text NOT NULL COLLATE pg_catalog."C",
    records bigint NOT NULL,
    failures bigint NOT NULL,
    changed bigint NOT NULL
);
CREATE TABLE public.setups (
    seq bigint NOT NULL,
    digest bytea NOT NULL,
    workload bigint NOT NULL,
    target text NOT NULL,
    file_device text NOT NULL,
    toolchain text NOT NULL,
    format text NOT NULL,
    format_version text NOT NULL,
    context bytea NOT NULL,
    basis bytea NOT NULL
);
CREATE TABLE public.snapshots (
    name text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    create_time double precision NOT NULL
);
CREATE TABLE public.sources (
    seq bigint NOT NULL,
    digest bytea NOT NULL,
    name text NOT NULL,
    worker text NOT NULL,
    token_id text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.tokens (
    id text NOT NULL COLLATE pg_catalog."C",
    hash bytea NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    create_time double precision NOT NULL,
    revoke_time double precision
);
CREATE TABLE public.workers (
    name text NOT NULL COLLATE pg_catalog."C",
    device text NOT NULL,
    takes_json text NOT NULL,
    resources text NOT NULL,
    timeout double precision NOT NULL,
    heartbeat_time double precision NOT NULL
);
CREATE TABLE public.workloads (
    seq bigint NOT NULL,
    id bigint NOT NULL,
    lookup bigint NOT NULL,
    tuner text NOT NULL,
    key_json text NOT NULL,
    variant text NOT NULL,
    name text NOT NULL,
    name_folded text NOT NULL,
    family text NOT NULL,
    tensors_json text NOT NULL
);
COPY public._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	records	2026-12-29 22:11:29.281043+00	t	\\x26c5d906bf029d54cb4e765a26986595209d856175faea49f941836aea35099e79498b444b9c3a35fc169de8ef7bc5a5	85038621
2	fleet	2026-12-29 22:11:29.367808+00	t	\\x57f48930574dbac26eff9a6d1291dedd3fc2b7a52b9ca65bcf73d3f8cba60e3cee2b227edaef21a41802af6df05a748d	19540571
3	access	2026-12-29 22:11:29.387677+00	t	\\xb13074ef0f594a71003e55c67c049d7ccc14199ae5b17dd380cdfb3dc6671dae4545525153218dc4f5ec30aebfbf5a97	3857669
\.
COPY public.activity (worker, minute, records, failures) FROM stdin;
\.
COPY public.attachments (workload, revision, tensors) FROM stdin;
\.
COPY public.changes (revision, series, records, failures) FROM stdin;
1	1	2	0
1	3	2	0
1	5	1	0
2	6	1	0
3	7	1	0
4	3	2	2
4	8	1	0
4	11	1	0
5	6	1	0
6	13	1	0
\.
COPY public.contexts (id, body) FROM stdin;
\\x9461649a5038f32ea283c34f66f6d98b	\\x7b227368617065223a22453d31322c4e3d373638222c226465766963655f6e616d65223a224e56494449415f58313030222c22747269746f6e5f76657273696f6e223a6e756c6c7d
\\xc4540f96e6f4caff9ff6b0004241e7e7	\\x7b22776f726b6c6f6164223a5b227363616e222c203132385d2c2268617368223a2241414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141414141227d
\\x87799ecd0a967d5d7fd00dc19ba6835f	\\x7b22776f726b6c6f6164223a5b227363616e222c203132385d2c2268617368223a2242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242227d
\.
COPY public.head (revision, last_seq, moved) FROM stdin;
6	13	0
\.
COPY public.jobs (id, need, workload, tuner, variant, name, device, device_folded, toolchain, trials, priority, resources, attempts, state, failures, worker, lease, lease_request, expire_time, create_time, update_time, error, target, key_json) FROM stdin;
\.
COPY public.misses (need, workload, tuner, variant, name, device, device_folded, toolchain, lookups, borrowed, last_time, target, key_json) FROM stdin;
\.
COPY public.modules (workload, context, name) FROM stdin;
\.
COPY public.moves (record, until, since, series) FROM stdin;
\.
COPY public.records (seq, workload, config, hash, series, since, status, cost, "time", source, line, body) FROM stdin;
1	1	2591479322823594483	7327759537207307160	1	1	0	0.001	100	1	0	\\x080001fca9f1d24d62503f0000000000005940000000000b7b2274696c65223a20387d
2	1	8325457073335472810	6392978156939119328	1	1	0	0.002	101	1	0	\\x080001fca9f1d24d62603f0000000000405940000000000c7b2274696c65223a2031367d
3	3	2591479322823594483	-3750393159905021927	3	1	0	0.001	100	1	0	\\x080001fca9f1d24d62503f0000000000005940000000000b7b2274696c65223a20387d
4	3	8325457073335472810	-630208008967315863	3	1	0	0.002	101	1	0	\\x080001fca9f1d24d62603f0000000000405940000000000c7b2274696c65223a2031367d
5	5	2591479322823594483	4021612341644107041	5	1	0	0.002	100	1	0	\\x080001fca9f1d24d62603f0000000000005940000000000b7b2274696c65223a20387d
6	6	-1868825640667360849	-5323298946742951596	6	2	1	0	1798582288.7673216	6	1	\\x120000007700000671
7	7	-2218060039551421339	-3457991891641031130	7	3	0	1e-05	1798582288.8070774	7	1	\\x110003f168e388b5f8e43ef168e388b5f8e43ef168e388b5f8e43ef168e388b5f8e43e005c00000146
8	1	2591479322823594483	5811233047642297384	8	4	0	0.003	200	1	0	\\x080001fa7e6abc7493683f0000000000006940000000000b7b2274696c65223a20387d
9	3	2591479322823594483	-6092990475983785819	3	4	2	0	200	1	0	\\x0b00000000000000006940000000000b7b2274696c65223a20387d
10	3	2591479322823594483	7380470995488704652	3	4	2	0	201	1	0	\\x0b00000000000000206940000000000b7b2274696c65223a20387d
11	5	8325457073335472810	-617631614668141741	11	4	0	0.001	200	1	0	\\x080001fca9f1d24d62503f0000000000006940000000000c7b2274696c65223a2031367d
12	6	-4003195624472862097	-5834198127737965968	6	5	1	0	1798582288.955707	12	1	\\x12000000175e0236340671
13	7	7740470347997919642	-6775592800862609037	13	6	0	2e-05	1798582288.9898603	13	1	\\x110003f168e388b5f8f43ef168e388b5f8f43ef168e388b5f8f43ef168e388b5f8f43e005c00000146
\.
COPY public.retractions (revision, reason) FROM stdin;
\.
COPY public.series (seq, workload, setup, device, device_folded, records, failures, changed) FROM stdin;
1	1	1	box	box	2	0	1
3	3	3	box	box	4	2	4
5	5	5	NVIDIA H200	nvidia h200	1	0	1
6	6	6	NVIDIA_X100	nvidia_x100	2	0	5
7	7	7	box	box	1	0	3
8	1	8	box	box	1	0	4
11	5	5	NVIDIA_H200	nvidia_h200	1	0	4
13	7	13	box	box	1	0	6
\.
COPY public.setups (seq, digest, workload, target, file_device, toolchain, format, format_version, context, basis) FROM stdin;
1	\\xefbbe1daa669677634fd37601592b5d9	1			gcc 12			\\x	\\x
3	\\xf04e0f8f2fef050ccdd76ac556b909cb	3						\\x	\\x
5	\\xe04d2f3c91c6ed007bdad50826ca9e03	5						\\x	\\x
6	\\x0933e11c4f6d9ea94c8821e64b3530ea	6		NVIDIA_X100		vllm_moe		\\x9461649a5038f32ea283c34f66f6d98b	\\x223136223a207b22424c4f434b5f53495a455f4d223a2031362c2022424c4f434b5f53495a455f4e223a2036342c2022424c4f434b5f53495a455f4b223a203132382c202247524f55505f53495a455f4d223a20312c20226e756d5f7761727073223a20342c20226e756d5f737461676573223a20337d
7	\\x3dd5ff8302abf0b50e1a540e88a2e9cb	7				triton		\\xc4540f96e6f4caff9ff6b0004241e7e7	\\x5b7b226b7761726773223a207b224254223a2033327d2c20226e756d5f7761727073223a20342c20226e756d5f63746173223a20312c20226e756d5f737461676573223a20327d2c205b302e30312c20302e30312c20302e30315d5d
8	\\x80d4322dd98e02b0ed0999bd047eb658	1			gcc 13			\\x	\\x
13	\\x169649e4159bcc7204532931fc870643	7				triton		\\x87799ecd0a967d5d7fd00dc19ba6835f	\\x5b7b226b7761726773223a207b224254223a2036347d2c20226e756d5f7761727073223a20342c20226e756d5f63746173223a20312c20226e756d5f737461676573223a20327d2c205b302e30322c20302e30322c20302e30325d5d
\.
COPY public.snapshots (name, revision, create_time) FROM stdin;
first	3	1798582288.8400567
last	6	1798582289.018727
\.
COPY public.sources (seq, digest, name, worker, token_id) FROM stdin;
1	\\x2d2c99d546a7344df8cef7eb728844f4			
6	\\x8867aaf86f09f60707472aa3633faf5e	before/E=12,N=768,device_name=NVIDIA_X100.json		
7	\\x8e3fb729b1937f1d5730059617abd649	AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA/scan.autotune.json		
12	\\x939e96e469c5a4e10be0c3dd23151cbd	after/E=12,N=768,device_name=NVIDIA_X100.json		
13	\\x274cd6db03ef807e36824affda6b3a7a	BBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBB/scan.autotune.json		
\.
COPY public.tokens (id, hash, name, role, create_time, revoke_time) FROM stdin;
\.
COPY public.workers (name, device, takes_json, resources, timeout, heartbeat_time) FROM stdin;
\.
COPY public.workloads (seq, id, lookup, tuner, key_json, variant, name, name_folded, family, tensors_json) FROM stdin;
1	3333966853524560979	70457125959041200	mine	["gemm", 64]		gemm	gemm	gemm	[]
3	108316486955273650	6938147078526451906	mine	["conv", 3]		conv	conv	conv	[]
5	-8909936723472536241	-2049296506280513668	mine	["fft", 8]		fft	fft	fft	[]
6	-4621911854482918776	-8622572022544189127	vllm_moe	["E=12,N=768", 16]		fused_moe E=12,N=768	fused_moe e=12,n=768	fused_moe E=12,N=768	[]
7	4048824438206637106	-3568812676806001222	triton	["scan", 128]		scan	scan	scan	[]
\.
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.activity
    ADD CONSTRAINT activity_pkey PRIMARY KEY (worker, minute);
ALTER TABLE ONLY public.attachments
    ADD CONSTRAINT attachments_pkey PRIMARY KEY (workload, revision);
ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (revision, series);
ALTER TABLE ONLY public.contexts
    ADD CONSTRAINT contexts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.misses
    ADD CONSTRAINT misses_pkey PRIMARY KEY (need);
ALTER TABLE ONLY public.modules
    ADD CONSTRAINT modules_pkey PRIMARY KEY (workload);
ALTER TABLE ONLY public.moves
    ADD CONSTRAINT moves_pkey PRIMARY KEY (record, until);
ALTER TABLE ONLY public.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.retractions
    ADD CONSTRAINT retractions_pkey PRIMARY KEY (revision);
ALTER TABLE ONLY public.series
    ADD CONSTRAINT series_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.series
    ADD CONSTRAINT series_setup_device_folded_key UNIQUE (setup, device_folded);
ALTER TABLE ONLY public.setups
    ADD CONSTRAINT setups_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.setups
    ADD CONSTRAINT setups_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.snapshots
    ADD CONSTRAINT snapshots_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.workloads
    ADD CONSTRAINT workloads_id_key UNIQUE (id);
ALTER TABLE ONLY public.workloads
    ADD CONSTRAINT workloads_pkey PRIMARY KEY (seq);
CREATE INDEX jobs_by_need ON public.jobs USING btree (need, id);
CREATE INDEX jobs_by_turn ON public.jobs USING btree (state, priority DESC, id);
CREATE INDEX misses_by_age ON public.misses USING btree (last_time);
CREATE INDEX misses_by_rank ON public.misses USING btree (lookups, need);
CREATE INDEX moves_by_series ON public.moves USING btree (series, until);
CREATE UNIQUE INDEX records_by_identity ON public.records USING btree (workload, config, hash);
CREATE INDEX records_by_rank ON public.records USING btree (series, status, cost, seq);
CREATE INDEX series_by_workload ON public.series USING btree (workload);
CREATE INDEX workloads_by_family ON public.workloads USING btree (tuner, family);
CREATE INDEX workloads_by_lookup ON public.workloads USING btree (lookup);
