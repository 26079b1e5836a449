//! A folder as `ExportLog` sends it.

use super::*;
use crate::v1 as pb;

#[tokio::test]
async fn each_piece_names_its_file_and_the_last_message_sums_up() {
    let db = Db::new();
    let padding = "x".repeat(400_000);
    let large = |block: u32| {
        let config = json!({"kwargs": {"BT": block}, "note": padding});
        with(trial(1, block, 0.1), "config", config)
    };
    store(&db, [large(16), large(32), large(64), trial(2, 16, 0.1)]);
    let server = db.serve(&[]).await;
    let request = pb::ExportLogRequest {
        format: "triton".into(),
        folder: true,
        ..Default::default()
    };

    let reply = server.records().export_log(request).await;
    let mut stream = reply.unwrap().into_inner();
    let mut pieces = Vec::new();
    while let Some(piece) = stream.message().await.unwrap() {
        pieces.push(piece);
    }

    let outline = |piece: &pb::ExportLogResponse| {
        let records = piece.file.as_ref().map(|file| file.records);
        (piece.file_name.clone(), records)
    };
    let expected = [
        (cache_path(2), Some(1)),
        (cache_path(1), None),
        (cache_path(1), Some(3)),
        (String::new(), None),
    ];
    assert_eq!(Vec::from_iter(pieces.iter().map(outline)), expected);
    assert_eq!(pieces[3].records, 4);
    assert_eq!(pieces[3].variables[0].name, "TRITON_CACHE_DIR");
    assert_eq!(pieces[3].variables[0].paths, [""]);

    provision(&db, "triton", &[]);
    let written = fs::read(db.path("out").join(cache_path(1))).unwrap();
    assert!(written == [&pieces[1].data[..], &pieces[2].data].concat());
    assert_eq!(blocks_in(&db, &cache_path(1)), [16, 32, 64]);
}

#[tokio::test]
async fn only_a_request_for_a_folder_of_named_files_gets_one() {
    let db = Db::new();
    store(&db, [1, 2].map(|size| trial(size, 16, 0.1)));
    let server = db.serve(&[]).await;
    for (format, folder, code) in [
        ("triton", false, tonic::Code::FailedPrecondition),
        ("tunedb", true, tonic::Code::InvalidArgument),
    ] {
        let request = pb::ExportLogRequest {
            format: format.into(),
            folder,
            ..Default::default()
        };
        let refusal = match server.records().export_log(request).await {
            Ok(reply) => reply.into_inner().message().await.unwrap_err(),
            Err(refusal) => refusal,
        };
        assert_eq!(refusal.code(), code, "{format}");
    }
}
