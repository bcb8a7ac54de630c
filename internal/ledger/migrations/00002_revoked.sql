-- +goose Up

-- Subjects whose signed tokens every gateway refuses. A subject is bytes, since it may hold a NUL.
CREATE TABLE revoked_subjects (
  tenant BYTEA NOT NULL,
  subject BYTEA NOT NULL,
  since BIGINT NOT NULL,
  PRIMARY KEY (tenant, subject)
);
