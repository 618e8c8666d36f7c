/** Analyze jobs: estimate, submit, follow, cancel. The analysis lists the modules in each source. */
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { byteChunk, digest, fingerprint, jsonSize, KiB, later, need, offset, uuid } from "../common.ts";
import { workspaceTool } from "../guard.ts";
import { type Blob, blob, perProject, type Project, sorted } from "../store.ts";
import { parseModules } from "../verilog.ts";
import { checkManifest } from "./files.ts";
import { checkOnline } from "./runtime.ts";

const POLICY = {
  id: randomUUID(),
  version: 1,
  terms: "Credits are reserved at submission and returned on cancellation.",
};

interface Job {
  id: string;
  request: string;
  manifestVersion: string;
  state: "waiting" | "analyzing" | "finished" | "cancelled";
  cancellationRequested: boolean;
  settled: boolean;
  report?: Blob;
}

const ledger = perProject(() => ({
  estimates: new Map<string, { generation: number; manifestVersion: string; offerIds: string[] }>(),
  jobs: new Map<string, Job>(),
}));

function bundle(project: Project) {
  const sources = sorted(project.files)
    .filter(([path]) => /\.s?vh?$/.test(path))
    .map(([path, file]) => ({ path, text: file.bytes.toString() }));
  need(sources.length, "NO_SOURCES", "Save a .sv, .v, .svh or .vh file first.");
  need(jsonSize(sources) <= 24 * KiB, "BUNDLE_TOO_LARGE", "The sources serialize to more than 24 KiB.");
  return sources;
}

function run(job: Job, sources: ReturnType<typeof bundle>) {
  later(60, () => (job.state = "analyzing"));
  later(250, () => {
    if (!job.cancellationRequested) {
      const report = sources.map((source) => ({ ...source, modules: parseModules(source.path, source.text) }));
      job.report = blob(Buffer.from(JSON.stringify(report, null, 2)));
    }
    job.state = job.report ? "finished" : "cancelled";
    later(50, () => (job.settled = true));
  });
}

function findJob(project: Project, jobId: string): Job {
  const job = ledger(project).jobs.get(jobId);
  need(job, "NO_SUCH_JOB", "The project has no such job.");
  return job;
}

function publishedReport(project: Project, jobId: string) {
  const { report, state } = findJob(project, jobId);
  need(report, state === "cancelled" ? "JOB_CANCELLED" : "RESULT_NOT_READY", `The job is ${state} and has no result.`);
  return { ...report, uri: `artifact://jobs/${jobId}/report.json` };
}

const describe = ({ id, state, cancellationRequested, settled, report }: Job) => ({
  jobId: id,
  state,
  cancellationRequested,
  publication: report ? "published" : "unpublished",
  cleanup: settled ? "done" : "outstanding",
  settlement: settled ? "done" : "outstanding",
});

const job = { scope: "execute", needs: "editor" } as const;

export const jobsTools = [
  workspaceTool(
    "jobs.estimate",
    { ...job, summary: "Price an analysis of the saved sources.", input: {} },
    (project) => {
      checkOnline(project);
      const credits = Math.ceil(jsonSize(bundle(project)) / KiB);
      const estimate = {
        id: randomUUID(),
        operation: "analyze",
        offers: [{ id: randomUUID(), tier: "standard", price: { credits } }],
      };
      const { generation, manifestVersion } = project;
      ledger(project).estimates.set(estimate.id, {
        generation,
        manifestVersion,
        offerIds: estimate.offers.map((offer) => offer.id),
      });
      return { manifestVersion, estimate, usagePolicy: POLICY };
    },
  ),

  workspaceTool(
    "jobs.submit",
    {
      ...job,
      summary: "Accept an offer and start the job. This spends credit.",
      input: {
        manifestVersion: digest,
        jobId: uuid,
        estimateId: uuid,
        offerId: uuid,
        expectedPolicyId: uuid,
        expectedPolicyVersion: z.int().min(1),
      },
    },
    (project, args) => {
      const { estimates, jobs } = ledger(project);
      const { jobId, manifestVersion } = args;
      // A retry is answered before any staleness check: its job exists, whatever has changed since.
      if (!jobs.has(jobId)) {
        checkOnline(project);
        const estimate = estimates.get(args.estimateId);
        need(
          estimate && estimate.offerIds.includes(args.offerId),
          "NO_SUCH_OFFER",
          "The project has no such estimate and offer.",
        );
        need(
          args.expectedPolicyId === POLICY.id && args.expectedPolicyVersion === POLICY.version,
          "POLICY_CONFLICT",
          "This is not the current policy.",
        );
        checkManifest(project, manifestVersion);
        need(
          estimate.generation === project.generation && estimate.manifestVersion === manifestVersion,
          "ESTIMATE_OUTDATED",
          "Estimate again.",
        );
        const created: Job = {
          id: jobId,
          request: fingerprint(args),
          manifestVersion,
          state: "waiting",
          cancellationRequested: false,
          settled: false,
        };
        run(created, bundle(project));
        jobs.set(jobId, created);
      }
      const submitted = findJob(project, jobId);
      need(submitted.request === fingerprint(args), "JOB_ID_REUSED", "This jobId was submitted with other arguments.");
      return { job: describe(submitted), manifestVersion };
    },
  ),

  workspaceTool(
    "jobs.get",
    { ...job, summary: "Show a job's state.", input: { jobId: uuid } },
    (project, { jobId }) => ({
      job: describe(findJob(project, jobId)),
    }),
  ),

  workspaceTool(
    "jobs.result",
    { ...job, summary: "Show a finished job's result.", input: { jobId: uuid } },
    (project, { jobId }) => {
      const { uri, bytes, version } = publishedReport(project, jobId);
      const outputs = [{ uri, mediaType: "application/json", byteLength: bytes.length, sha256: version }];
      return { jobId, analysis: { manifestVersion: findJob(project, jobId).manifestVersion, outputs } };
    },
  ),

  workspaceTool(
    "jobs.artifact.read",
    {
      ...job,
      summary: "Read a chunk of an artifact, as base64.",
      input: { jobId: uuid, uri: z.string().min(1).max(2048), offset },
    },
    (project, args) => {
      const { uri, bytes, version } = publishedReport(project, args.jobId);
      need(args.uri === uri, "NO_SUCH_ARTIFACT", "The job has no such artifact.");
      return {
        uri,
        sha256: version,
        byteLength: bytes.length,
        encoding: "base64",
        offset: args.offset,
        ...byteChunk(bytes, args.offset),
      };
    },
  ),

  workspaceTool(
    "jobs.cancel",
    { ...job, needs: "owner", summary: "Ask for a job to be cancelled.", input: { jobId: uuid } },
    (project, { jobId }) => {
      const target = findJob(project, jobId);
      target.cancellationRequested = true;
      return { job: describe(target) };
    },
  ),
];
