-- Times are seconds since 1970 on the service's clock. An owner is "<region>:<account>".

CREATE TABLE sms_settings (
    owner    TEXT PRIMARY KEY,
    settings BYTEA NOT NULL  -- an SmsSettings message
);

-- A row outlasts the opt-out, to remember when the account last overrode one.
CREATE TABLE opt_outs (
    owner        TEXT NOT NULL,
    number       TEXT COLLATE "C" NOT NULL,
    is_opted_out BIGINT NOT NULL,
    opted_in_at  DOUBLE PRECISION,
    PRIMARY KEY (owner, number)
);

CREATE TABLE sandbox_numbers (
    owner          TEXT NOT NULL,
    number         TEXT COLLATE "C" NOT NULL,
    code_digest    BYTEA,                      -- NULL once the number is verified
    attempted_at   DOUBLE PRECISION NOT NULL,  -- when it was last sent a code, or verified
    day_began_at   DOUBLE PRECISION NOT NULL,
    codes_that_day BIGINT NOT NULL,
    PRIMARY KEY (owner, number)
);

CREATE TABLE applications (
    arn      TEXT COLLATE "C" PRIMARY KEY,
    settings BYTEA NOT NULL  -- a sealed ApplicationSettings, since it holds credentials
);

CREATE TABLE devices (
    arn             TEXT COLLATE "C" PRIMARY KEY,
    application_arn TEXT COLLATE "C" NOT NULL,
    token           TEXT NOT NULL,
    is_uninstalled  BIGINT NOT NULL,  -- 1 if the platform would reject the token
    settings        BYTEA NOT NULL,   -- a DeviceSettings message
    UNIQUE (application_arn, token)
);
CREATE INDEX devices_by_application ON devices (application_arn, arn);
