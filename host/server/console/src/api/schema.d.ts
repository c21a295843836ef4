// Made by types.js.
export type paths = Record<string, never>;
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        Active: {
            attempt: number;
            branch: number;
            child?: string | null;
            due?: string | null;
            fault?: components["schemas"]["Fault"] | null;
            input?: unknown;
            iteration?: number | null;
            messages?: components["schemas"]["Address"][];
            state: components["schemas"]["ActiveState"];
            step: string;
            variables?: unknown;
        };
        ActiveState: "running" | "waiting" | "stopped" | "failed";
        ActivitySignature: {
            faults: string[];
            input: unknown;
            output: unknown;
            summary: string | null;
        };
        Address: {
            channel: string;
            key: string | null;
        };
        Archived: {
            archived: number;
            deleted: number;
            purged: number;
        };
        Area: {
            height: number;
            width: number;
            x: number;
            y: number;
        };
        ClusterNode: {
            archiving: number | null;
            backing_up: number | null;
            disk_free: number | null;
            id: number;
            name: string;
            phase: components["schemas"]["Phase"];
            queues: components["schemas"]["QueueInfo"][];
            ready: boolean;
            release: string;
            running: number;
            sessions: number;
            soft_stop: components["schemas"]["SoftStop"] | null;
            started_at: string;
            this: boolean;
            waiting: number;
        };
        ClusterNodePage: {
            items: components["schemas"]["ClusterNode"][];
            next: string | null;
        };
        Completion: "finish-process" | "finish-cycle" | "finish-step";
        Counts: {
            limit: number;
            statuses: {
                [key: string]: number;
            };
            steps: {
                [key: string]: {
                    [key: string]: number;
                };
            };
        };
        DeadLetter: {
            channel: string;
            data: unknown;
            id: string;
            key: string | null;
            message_id: string | null;
            published_at: string;
        };
        DeadLetterPage: {
            items: components["schemas"]["DeadLetter"][];
            next: string | null;
        };
        Deployed: {
            changed: boolean;
            version: string;
            warnings: components["schemas"]["Diagnostic"][];
        };
        Deployment: {
            at: string;
            by: string | null;
            version: string;
        };
        DeploymentPage: {
            items: components["schemas"]["Deployment"][];
            next: string | null;
        };
        Diagnostic: {
            column: number;
            excerpt: string;
            file: string;
            help: string | null;
            line: number;
            message: string;
            severity: components["schemas"]["Severity"];
        };
        Diagram: {
            because: [
                string,
                string
            ][] | null;
            edges: components["schemas"]["Edge"][];
            frames: components["schemas"]["Area"][];
            height: number;
            mode: components["schemas"]["Mode"];
            nodes: components["schemas"]["DiagramNode"][];
            process: string;
            transactions: components["schemas"]["Region"][];
            width: number;
        };
        DiagramNode: {
            area: components["schemas"]["Area"];
            condition: string | null;
            detail: string;
            kind: string;
            step: string | null;
            title: string;
            within: number | null;
        };
        Drain: "all" | "not-started" | "not-started-no-session" | "none";
        Edge: {
            commit: number[] | null;
            from: number;
            kind: components["schemas"]["EdgeKind"];
            label: [
                string,
                number[]
            ] | null;
            points: number[][];
            to: number;
        };
        EdgeKind: "flow" | "fork" | "repeat" | "skip" | "catch" | "undo";
        Event: {
            id: string;
            process: string;
            status: components["schemas"]["Status"];
            type: "instance";
        } | {
            except: string[];
            for: string[];
            holder: string | null;
            id: string;
            instance: string;
            open: boolean;
            process: string;
            type: "task";
        } | {
            id: string;
            instance: string;
            process: string;
            to: string[];
            type: "notice";
        } | components["schemas"]["Deployment"] | {
            phase: components["schemas"]["Phase"];
            type: "node";
        } | {
            missed: number;
            type: "lagged";
        };
        Fault: {
            data: unknown;
            message: string;
            name: string;
            retryable: boolean;
        };
        Found: {
            catalogues: number;
            failures: string[];
            plugins: components["schemas"]["Offer"][];
        };
        Grant: {
            asked: boolean;
            given: boolean;
            kind: string;
            name: string;
        };
        Happening: "completed" | "faulted" | "skipped" | "waiting" | "rolled-back" | "caught" | "withdrawn" | "undone" | "stopped" | "failed" | "repaired" | "reprocessed" | "migrated" | "suspended" | "resumed" | "cancelled" | "terminated" | "claimed" | "released" | "assigned" | "escalated" | "halted";
        HistoryItem: {
            at: string;
            attempt: number;
            by: string | null;
            child?: string | null;
            detail?: string | null;
            event: components["schemas"]["Happening"];
            fault?: components["schemas"]["Fault"] | null;
            iteration?: number | null;
            process?: string | null;
            step: string | null;
            transaction: string;
        };
        HistoryItemPage: {
            items: components["schemas"]["HistoryItem"][];
            next: string | null;
        };
        InboxItem: {
            at: string;
            data: unknown;
            fault: components["schemas"]["Fault"] | null;
            id: string;
            instance: string;
            kind: components["schemas"]["InboxKind"];
            process: string;
            step: string | null;
            title: string;
        };
        InboxItemPage: {
            items: components["schemas"]["InboxItem"][];
            next: string | null;
        };
        InboxKind: "notice" | "stopped" | "failed";
        Installed: {
            activities: {
                [key: string]: components["schemas"]["ActivitySignature"];
            };
            digest: string;
            grants: components["schemas"]["Grant"][];
            memory: string;
            name: string;
            rate: string | null;
            signer: string | null;
            source: string | null;
            timeout: string;
        };
        InstalledPage: {
            items: components["schemas"]["Installed"][];
            next: string | null;
        };
        Instance: {
            active: components["schemas"]["Active"][];
            archived?: boolean;
            data_gone?: boolean;
            fault: components["schemas"]["Fault"] | null;
            id: string;
            input?: unknown;
            mode: components["schemas"]["Mode"];
            output: unknown;
            parent?: string | null;
            process: string;
            replied?: boolean;
            reply: unknown;
            started_at: string;
            started_by: string | null;
            status: components["schemas"]["Status"];
            task?: components["schemas"]["Task"] | null;
            updated_at: string;
            variables: unknown;
            version: string;
        };
        Interval: {
            at: string;
            call_seconds: number[] | null;
            ended: number;
            failed: number;
            faults: number;
            instance_seconds: number[] | null;
            started: number;
        };
        Mismatch: {
            detail: string;
            pointer: string;
        };
        Mode: "stateless" | "stateful";
        NewToken: {
            created_at: string;
            id: string;
            roles: string[];
            token: string;
            user: string;
        };
        NodeInfo: {
            archiving: number | null;
            backing_up: number | null;
            disk_free: number | null;
            phase: components["schemas"]["Phase"];
            queues: components["schemas"]["QueueInfo"][];
            ready: boolean;
            release: string;
            sessions: number;
            soft_stop: components["schemas"]["SoftStop"] | null;
            started_at: string;
        };
        Offer: {
            activities: string[];
            description: string | null;
            grants: components["schemas"]["Grant"][];
            reference: string;
            signed: boolean;
            versions: string[];
        };
        Outline: {
            because: string[];
            description?: string | null;
            input?: unknown;
            mode: components["schemas"]["Mode"];
            name: string;
            steps: components["schemas"]["OutlineItem"][];
        };
        OutlineItem: {
            type: "boundary";
        } | {
            detail: string;
            id: string;
            kind: string;
            steps: components["schemas"]["OutlineItem"][];
            type: "step";
        } | {
            label: string;
            steps: components["schemas"]["OutlineItem"][];
            type: "part";
        };
        OutlinePage: {
            items: components["schemas"]["Outline"][];
            next: string | null;
        };
        Phase: "serving" | "refusing" | "blocking" | "draining" | "finishing" | "stopped";
        Probe: {
            status: string;
        };
        Problem: {
            detail: string;
            diagnostics?: components["schemas"]["Diagnostic"][];
            errors?: components["schemas"]["Mismatch"][];
            status: number;
            title: string;
            type: string;
        };
        QueueInfo: {
            backlog: number;
            blocked: boolean;
            concurrency: number;
            name: string;
            running: number;
            waiting: number;
        };
        QueueInfoPage: {
            items: components["schemas"]["QueueInfo"][];
            next: string | null;
        };
        Region: {
            areas: components["schemas"]["Area"][];
            nodes: number[];
        };
        Running: {
            id: string;
        };
        RunningActivity: {
            activity: string | null;
            attempt: number | null;
            instance: string;
            process: string;
            queue: string | null;
            session: string | null;
            since: string;
            step: string | null;
        };
        RunningActivityPage: {
            items: components["schemas"]["RunningActivity"][];
            next: string | null;
        };
        Sent: {
            duplicate: boolean;
        };
        Severity: "error" | "warning";
        SoftStop: {
            completion: components["schemas"]["Completion"];
            drain: components["schemas"]["Drain"];
            "finish-sessions": boolean;
            timeout: string;
        };
        StateEntry: {
            key: string;
            value: unknown;
        };
        StateEntryPage: {
            items: components["schemas"]["StateEntry"][];
            next: string | null;
        };
        Status: "running" | "waiting" | "stopped" | "suspended" | "halted" | "completed" | "failed" | "cancelled" | "terminated";
        Summary: {
            fault: components["schemas"]["Fault"] | null;
            id: string;
            mode: components["schemas"]["Mode"];
            parent?: string | null;
            process: string;
            started_at: string;
            started_by: string | null;
            status: components["schemas"]["Status"];
            updated_at: string;
            version: string;
        };
        SummaryPage: {
            items: components["schemas"]["Summary"][];
            next: string | null;
        };
        Task: {
            created_at: string;
            data: unknown;
            escalated: boolean;
            except: string[];
            for: string[];
            form: unknown;
            holder: string | null;
            id: string;
            instance: string;
            process: string;
            step: string;
            title: string;
        };
        TaskPage: {
            items: components["schemas"]["Task"][];
            next: string | null;
        };
        Token: {
            created_at: string;
            id: string;
            roles: string[];
            user: string;
        };
        TokenPage: {
            items: components["schemas"]["Token"][];
            next: string | null;
        };
        Trend: {
            intervals: components["schemas"]["Interval"][];
            seconds: number;
        };
        Uploaded: {
            digest: string;
        };
        User: {
            roles: string[];
            user: string;
        };
        Visits: {
            arms?: string[];
            completed: number;
            faulted: number;
            last: components["schemas"]["Happening"];
        };
        stringPage: {
            items: string[];
            next: string | null;
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export type operations = Record<string, never>;
