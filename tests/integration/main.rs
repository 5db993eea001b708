//! Real `bellwire` processes against the sandbox, on the embedded log and on Kafka.
//! One scenario a file, judged by what the sandbox received and by receipts.

mod support;

mod access {
    mod every_route;
    mod secured_servers;
    mod steering;
}

mod callbacks {
    mod app_reports;
    mod before_the_store;
    mod dead_wave;
    mod falls_back;
    mod gateway_statuses;
    pub mod kit;
    mod ses_events;
    mod sns_over_https;
    mod sqs_queue;
    mod stop_and_start;
    mod tokens_and_late_errors;
    mod twilio_statuses;
    mod unsubscribe;
}

mod campaigns {
    mod arming;
    mod cancel;
    mod chunk_edges;
    mod crash_midway;
    mod fire_once;
    mod half_staged;
    mod hooks;
    pub mod kit;
    mod names;
    mod opt_outs;
    mod pace;
    mod pause_and_resume;
    mod report_and_export;
    mod schedule;
    mod sharing;
    mod sources;
}

mod commands {
    mod check_names_what_is_wrong;
    mod completions_load;
    mod dev_plays_the_examples;
    mod init_check_serve_send;
}

mod console {
    mod foreign_text;
    mod kit;
    mod red_button;
    mod tour;
}

mod contacts {
    mod audiences_of_user_ids;
    mod common;
    mod dead_marks;
    mod erasure;
    mod import;
    mod keys_and_bad_updates;
    mod moved_devices;
    mod store_outage_parks_requests;
    mod topic_feeds_the_book;
    mod updates_reach_the_next_send;
}

mod deliver {
    mod dead_tokens;
    mod go_away;
    mod ignored_streams;
    mod late_stream_limit;
    mod only_unregistered_suppresses;
    mod opt_out_behind_a_throttle;
    mod outage_outlasts_a_lifetime;
    mod retry_after;
    mod stalled_provider;
    mod urgent_goes_first;
    mod wrong_credentials_hold;
}

mod failures {
    mod apps;
    mod broken_app;
    mod dead_wave;
    mod hanging_sms;
    mod smtp_hangs_up;
    mod smtp_pushes_back;
    mod standby;
    mod turned_down_addresses;
}

mod fallback {
    mod after_acceptance;
    mod in_a_campaign;
    mod on_failure;
    pub mod setup;
    mod urgent;
}

mod formats {
    mod avro_stays_compatible;
    mod kit;
    mod newer_is_refused;
    mod old_folders_open;
}

mod ingress {
    mod avro_from_a_stock_client;
    mod bad_records_go_to_dead;
    mod category_decides_the_lane;
    mod header_names_are_not_trusted;
    mod older_and_newer_schemas;
    mod registry_outage_holds_avro;
}

mod operations {
    mod audit;
    mod dead_letters;
    mod kit;
    mod lag;
    mod pauses;
    mod rebuild;
    mod replay;
}

mod limits {
    mod audiences;
    mod calls;
    mod kit;
    mod records;
    mod templates;
}

mod openapi {
    mod generated_calls;
}

mod providers {
    mod each_kind;
}

mod restarts {
    mod crash_repeats_little;
    mod forgotten_offsets;
    mod frozen_node_is_fenced;
    pub mod load;
    mod rebalance_repeats_nothing;
    mod retries_are_durable;
    mod sigterm_repeats_nothing;
    mod split_roles;
}

mod route {
    mod bulk_is_paced;
    mod dedupe_survives_rebalances;
    mod dedupe_survives_restarts;
    mod every_address_gets_a_receipt;
    mod first_channel_that_reaches;
    mod lifetimes;
    mod opt_outs;
    mod send_at;
    mod what_counts_as_a_repeat;
}

mod sharing {
    mod all_obey_retry_after;
    mod budgets;
    mod cancel;
    mod codes_pass_bulk;
    mod confirm_stale;
    mod daily_caps;
    mod keys;
    mod kit;
    mod lanes_stop_for_urgent;
    mod normal_before_bulk;
    mod own_topics;
    mod reload;
    mod services_take_turns;
    mod slow_replies;
    mod workers_share_a_quota;
}

mod store {
    mod flood_backlog;
    mod history_is_paged;
    mod outage_does_not_stop_sending;
    mod write_rate;
}

mod telemetry {
    mod analytics_query;
    mod autoscaler;
    mod bounded_labels;
    mod collector;
    mod discreet_logs;
    mod prometheus;
    mod readiness;
    mod shipped_queries;
    mod traces;
}

mod timing {
    mod digests;
    mod frequency_caps;
    pub mod kit;
    mod local_time;
    mod national_rules;
    mod preferences;
    mod quiet_hours;
    mod templates;
}
