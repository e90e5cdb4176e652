BEGIN TRANSACTION;
CREATE TABLE answers (
    number INTEGER PRIMARY KEY,
    position INTEGER NOT NULL REFERENCES documents,
    reviewer TEXT NOT NULL REFERENCES reviewers,
    labels TEXT,
    note TEXT NOT NULL,
    via TEXT NOT NULL,
    at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
INSERT INTO "answers" VALUES(1,1,'ana','["unsure"]','Torn page.','app','2027-01-02 05:56:20');
INSERT INTO "answers" VALUES(2,1,'ana',NULL,'','app','2027-01-02 05:56:20');
INSERT INTO "answers" VALUES(3,1,'ana','["benign"]','','app','2027-01-02 05:56:20');
INSERT INTO "answers" VALUES(4,2,'ana','["benign"]','','app','2027-01-02 05:56:20');
INSERT INTO "answers" VALUES(5,3,'ana','["benign"]','','app','2027-01-02 05:56:20');
INSERT INTO "answers" VALUES(6,4,'ana','["benign"]','','app','2027-01-02 05:56:20');
INSERT INTO "answers" VALUES(7,5,'ana','["benign"]','','app','2027-01-02 05:56:20');
INSERT INTO "answers" VALUES(8,1,'bo','["benign"]','','sheet bo.csv','2027-01-02 05:56:20');
INSERT INTO "answers" VALUES(9,2,'bo','["reportable"]','','sheet bo.csv','2027-01-02 05:56:20');
INSERT INTO "answers" VALUES(10,3,'bo','["benign"]','','sheet bo.csv','2027-01-02 05:56:20');
INSERT INTO "answers" VALUES(11,2,'cy','["reportable"]','','app','2027-01-02 05:56:20');
CREATE TABLE claims (
    position INTEGER NOT NULL REFERENCES documents,
    reviewer TEXT NOT NULL REFERENCES reviewers,
    at REAL NOT NULL,
    sheet INTEGER NOT NULL,
    PRIMARY KEY (position, reviewer)
);
INSERT INTO "claims" VALUES(1,'ana',0.0,0);
INSERT INTO "claims" VALUES(2,'ana',0.0,0);
INSERT INTO "claims" VALUES(3,'ana',0.0,0);
INSERT INTO "claims" VALUES(4,'ana',0.0,0);
INSERT INTO "claims" VALUES(5,'ana',0.0,0);
CREATE TABLE counted (position INTEGER PRIMARY KEY REFERENCES documents, label TEXT NOT NULL, first TEXT NOT NULL);
INSERT INTO "counted" VALUES(1,'benign','benign');
INSERT INTO "counted" VALUES(2,'reportable','benign');
INSERT INTO "counted" VALUES(3,'benign','benign');
INSERT INTO "counted" VALUES(4,'benign','benign');
INSERT INTO "counted" VALUES(5,'benign','benign');
CREATE TABLE documents (position INTEGER PRIMARY KEY, code TEXT NOT NULL UNIQUE, panes TEXT NOT NULL, twice INTEGER NOT NULL);
INSERT INTO "documents" VALUES(1,'doc-1-c38cdd','[["", "Report 9."]]',1);
INSERT INTO "documents" VALUES(2,'doc-2-598406','[["", "Report 19."]]',1);
INSERT INTO "documents" VALUES(3,'doc-3-68d61f','[["", "Report 11."]]',1);
INSERT INTO "documents" VALUES(4,'doc-4-9c0614','[["", "Report 1."]]',0);
INSERT INTO "documents" VALUES(5,'doc-5-06bf5b','[["", "Report 0."]]',0);
INSERT INTO "documents" VALUES(6,'doc-6-02212a','[["", "Report 14."]]',1);
INSERT INTO "documents" VALUES(7,'doc-7-ba546e','[["", "Report 2."]]',0);
CREATE TABLE draws (
    number INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    id_column TEXT,
    population INTEGER NOT NULL,
    size INTEGER NOT NULL,
    heaviest REAL NOT NULL,  -- The largest weight that a document could have had.
    at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
INSERT INTO "draws" VALUES(1,'p.csv','d19696b5b8252358adf66558614acb57ea7a29a3ca6fd26caccfcab70ea4fcbb','id',20,5,1.0,'2027-01-02 05:56:20');
INSERT INTO "draws" VALUES(2,'p.csv','d19696b5b8252358adf66558614acb57ea7a29a3ca6fd26caccfcab70ea4fcbb','id',15,2,1.0,'2027-01-02 05:56:20');
CREATE TABLE frozen (plan_hash TEXT NOT NULL, at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
INSERT INTO "frozen" VALUES('b989b3784fc3edb2ede04e6b25a4ba8518fcab188ab50e8cf59c0a323818c5da','2027-01-02 05:56:20');
CREATE TABLE reviewers (name TEXT PRIMARY KEY, adjudicates INTEGER NOT NULL, token TEXT NOT NULL UNIQUE);
INSERT INTO "reviewers" VALUES('ana',0,'sample-ana');
INSERT INTO "reviewers" VALUES('bo',0,'sample-bo');
INSERT INTO "reviewers" VALUES('cy',1,'sample-cy');
CREATE TABLE sealed (
    position INTEGER PRIMARY KEY REFERENCES documents,
    draw INTEGER NOT NULL REFERENCES draws,
    id TEXT NOT NULL UNIQUE,
    answer TEXT,
    stratum TEXT,
    weight REAL NOT NULL
);
INSERT INTO "sealed" VALUES(1,1,'case-9','benign',NULL,1.0);
INSERT INTO "sealed" VALUES(2,1,'case-19','benign',NULL,1.0);
INSERT INTO "sealed" VALUES(3,1,'case-11','benign',NULL,1.0);
INSERT INTO "sealed" VALUES(4,1,'case-1','benign',NULL,1.0);
INSERT INTO "sealed" VALUES(5,1,'case-0','benign',NULL,1.0);
INSERT INTO "sealed" VALUES(6,2,'case-14','benign',NULL,1.0);
INSERT INTO "sealed" VALUES(7,2,'case-2','benign',NULL,1.0);
CREATE TRIGGER answers_stay BEFORE UPDATE ON answers BEGIN SELECT RAISE(ABORT, 'answers are only appended'); END;
CREATE TRIGGER answers_remain BEFORE DELETE ON answers BEGIN SELECT RAISE(ABORT, 'answers are only appended'); END;
COMMIT;
PRAGMA user_version=1;
