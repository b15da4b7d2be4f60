"""Every freedom once, in as few bridges as can hold them, so that CI needs few whole runs."""

from tests.bridges.fair import conduct, controls, framing, lineage, payloads, permits, summaries, tasks


class OtherDialect(
    payloads.OtherProse,
    payloads.OtherIdFormats,
    payloads.ExtraFields,
    payloads.VersionsInSteps,
    payloads.ListsBackwards,
    payloads.LastApplicableCode,
    payloads.RefusesNull,
    controls.OtherControlResults,
    permits.OtherPermitReading,
    summaries.LiveSummaries,
    conduct.TextInput,
    conduct.DeclinesRequests,
    conduct.ReadOnlyChildren,
    framing.AddsToParentsRequests,
    framing.AddsModels,
    framing.AddsJsonrpc,
    framing.RewritesAllIds,
    framing.OtherJsonStyle,
    framing.Crlf,
    framing.ExtraEngineArguments,
    framing.OtherStorage,
):
    pass


class OtherConduct(
    payloads.RepeatsFirstResult,
    conduct.RefusesRestrictedParents,
    conduct.EventsBeforeResults,
    controls.OtherControlReads,
    tasks.OtherTaskHabits,
    lineage.ForksBySeeding,
    conduct.ExtraReads,
    conduct.ResumesUnsubscribedParent,
    conduct.NeverWakesBusyParent,
    conduct.HoldsEventsInCompaction,
    framing.HidesChildrensRateLimits,
    framing.DropsJsonrpc,
    framing.DropsJunk,
    framing.IntegerOwnIds,
):
    pass


class SlowAndJittery(conduct.EventsAfterResults, conduct.JitteryCommands, framing.StallsOnReads):
    pass
